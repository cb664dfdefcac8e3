-- Makes a draft the statement's snapshot, and moves its holds to the snapshot's positions.
-- With no positions, it deletes the snapshot and lets the logs go.
local lease, draft, snapshot = KEYS[1], KEYS[2], KEYS[3]
local epoch, reader = ARGV[1], ARGV[2]
if redis.call('HGET', lease, 'epoch') ~= epoch then
  return redis.error_reply('FENCED')
end
redis.call('UNLINK', snapshot)
if ARGV[3] then
  redis.call('RENAME', draft, snapshot)
  redis.call('PERSIST', snapshot)
end
for at = 4, #KEYS do
  if ARGV[3] then
    redis.call('HSET', KEYS[at], reader, ARGV[at - 1])
  else
    redis.call('HDEL', KEYS[at], reader)
  end
end
