-- If nothing has been appended since the caller looked, no later batch of messages gets a floor below this time.
local meta, known_end, time_us = KEYS[1], tonumber(ARGV[1]), ARGV[2]
local state = redis.call('HMGET', meta, 'head', 'promised')
if (tonumber(state[1]) or 0) >= known_end then
  return 0
end
if tonumber(time_us) > (tonumber(state[2]) or 0) then
  redis.call('HSET', meta, 'promised', time_us)
end
return 1
