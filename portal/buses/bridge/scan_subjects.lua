-- One step of a scan over subject records, without the messages that follow their headers.
local step = redis.call('HSCAN', KEYS[1], ARGV[1], 'COUNT', 1000)
local found = step[2]
for at = 2, #found, 2 do
  found[at] = string.sub(found[at], 1, tonumber(ARGV[2]))
end
return step
