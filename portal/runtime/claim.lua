#!lua flags=allow-oom
-- Takes a lease that is free. Returns nothing if it is held.
local lease, worker, lease_ms = KEYS[1], ARGV[1], tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local held = redis.call('HMGET', lease, 'expires', 'epoch', 'renewed', 'report')
if (tonumber(held[1]) or 0) > now then
  return nil
end
-- Starting from the clock keeps epochs rising even after Redis has lost them.
local epoch = math.max((tonumber(held[2]) or 0) + 1, now)
redis.call('HSET', lease, 'version', 1, 'worker', worker, 'epoch', string.format('%.0f', epoch),
  'expires', string.format('%.0f', now + lease_ms))
-- A dead holder's report still says "running". It is changed as text, since cjson would round its times.
local report = string.gsub(held[4] or '', '"state":"%a+"', '"state":"starting"', 1)
redis.call('HSET', lease, 'report', report)
return {epoch, tonumber(held[3]) or 0, report}
