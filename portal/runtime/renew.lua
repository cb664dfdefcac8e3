#!lua flags=allow-oom
-- Renews leases and stores their reports; a length of 0 releases them. Returns the keys of those that are lost.
-- A lease that ran out is still renewed if nobody took it, so a pause of Redis itself disturbs nothing.
local lease_ms = tonumber(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local lost = {}
for index, lease in ipairs(KEYS) do
  if redis.call('HGET', lease, 'epoch') == ARGV[2 * index] then
    redis.call('HSET', lease, 'renewed', string.format('%.0f', now), 'expires', string.format('%.0f', now + lease_ms),
      'report', ARGV[2 * index + 1])
    -- The record of a component that was deleted goes by itself.
    redis.call('EXPIRE', lease, 30 * 86400)
  else
    table.insert(lost, lease)
  end
end
return lost
