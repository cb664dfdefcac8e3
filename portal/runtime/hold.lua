#!lua flags=allow-oom
-- Takes or renews the one backup's key, and keeps its copies as long. With no seconds, it deletes them all.
local backup, copies, name, seconds = KEYS[1], KEYS[2], ARGV[1], ARGV[2]
if (redis.call('GET', backup) or name) ~= name then
  return nil
end
redis.call('SET', backup, name)
local keys = redis.call('SMEMBERS', copies)
table.insert(keys, copies)
table.insert(keys, backup)
for _, key in ipairs(keys) do
  redis.call('EXPIRE', key, seconds)
end
return 1
