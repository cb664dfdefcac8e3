-- In one step: deletes snapshots, makes drafts the snapshots, and moves readers' holds on their logs.
-- After the lease come the keys to delete, each draft with its snapshot, and a log's holds for each further pair of
-- arguments: a reader, and its position or '' to let the log go.
local deleted, drafts = tonumber(ARGV[2]), tonumber(ARGV[3])
local first_draft = 2 + deleted
local first_hold = first_draft + 2 * drafts
if redis.call('HGET', KEYS[1], 'epoch') ~= ARGV[1] then
  return redis.error_reply('FENCED')
end
for at = first_draft, first_hold - 1, 2 do
  if redis.call('EXISTS', KEYS[at]) == 0 then
    return redis.error_reply('the draft of a snapshot has expired')
  end
end
for at = 2, first_draft - 1 do
  redis.call('UNLINK', KEYS[at])
end
for at = first_draft, first_hold - 1, 2 do
  redis.call('UNLINK', KEYS[at + 1])
  redis.call('RENAME', KEYS[at], KEYS[at + 1])
  redis.call('PERSIST', KEYS[at + 1])
end
for at = first_hold, #KEYS do
  local reader, sequence = ARGV[4 + 2 * (at - first_hold)], ARGV[5 + 2 * (at - first_hold)]
  if sequence == '' then
    redis.call('HDEL', KEYS[at], reader)
  else
    redis.call('HSET', KEYS[at], reader, sequence)
  end
end
