-- Stores a chunk of subject records; an empty record removes its subject.
-- The position is given only with a snapshot's last chunk.
local records, meta, lease = KEYS[1], KEYS[2], KEYS[3]
if redis.call('HGET', lease, 'epoch') ~= ARGV[1] then
  return redis.error_reply('FENCED')
end
for at = 4, #ARGV, 2 do
  if ARGV[at + 1] == '' then
    redis.call('HDEL', records, ARGV[at])
  else
    redis.call('HSET', records, ARGV[at], ARGV[at + 1])
  end
end
if ARGV[2] ~= '' then
  redis.call('HSET', meta, 'version', 1, 'end', ARGV[2], 'evicted', ARGV[3])
end
