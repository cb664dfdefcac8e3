-- Numbers and appends batches, then trims the log to its budget.
-- An entry's id is its last sequence number, so that a range query finds any message.
-- The index is a second stream with the same ids: sizes and times can be read without the data.
local entries, index, meta, lease = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local epoch, writer, known_head = ARGV[1], ARGV[2], tonumber(ARGV[3])
local budget, max_age_us, version = tonumber(ARGV[4]), tonumber(ARGV[5]), ARGV[6]
local FIRST_BATCH, BATCH_ARGS, ENTRY_OVERHEAD = 7, 6, 160

local function text(number) return string.format('%.0f', number) end

if lease and redis.call('HGET', lease, 'epoch') ~= epoch then
  return redis.error_reply('FENCED')
end

local state = redis.call('HMGET', meta, 'generation', 'head', 'bytes', 'watermark', 'writer:' .. writer)
local generation, head = tonumber(state[1]), tonumber(state[2]) or 0
local bytes, watermark, written = tonumber(state[3]) or 0, tonumber(state[4]) or 0, tonumber(state[5]) or 0

-- A writer that was told of more than is here proves that Redis has lost data.
if not generation or head < known_head then
  local now = redis.call('TIME')
  generation = math.max((generation or 0) + 1, now[1] * 1000 + math.floor(now[2] / 1000))
  head = math.max(head, known_head)
  redis.call('HSET', meta, 'version', version, 'generation', text(generation), 'start', text(head + 1))
end

for at = FIRST_BATCH, #ARGV, BATCH_ARGS do
  local number, count, data = tonumber(ARGV[at]), tonumber(ARGV[at + 3]), ARGV[at + 5]
  if writer == '' or number > written then
    written, head = number, head + count
    watermark = math.max(watermark, tonumber(ARGV[at + 4]))
    local id = redis.call('XADD', entries, text(head) .. '-*', 'v', version, 'f', ARGV[at + 1], 's', ARGV[at + 2],
      'w', writer, 'q', ARGV[at], 'n', ARGV[at + 3], 'm', text(watermark), 'd', data)
    redis.call('XADD', index, id, 'b', #data + ENTRY_OVERHEAD, 'm', text(watermark), 'n', count)
    bytes = bytes + #data + ENTRY_OVERHEAD
  end
end

-- The newest entry always stays, even when it alone is over the budget.
local oldest = redis.call('XRANGE', index, '-', '+', 'COUNT', 2)
while oldest[2] and (bytes > budget or (max_age_us > 0 and watermark - oldest[1][2][4] > max_age_us)) do
  bytes = bytes - oldest[1][2][2]
  redis.call('XTRIM', index, 'MINID', oldest[2][1])
  redis.call('XTRIM', entries, 'MINID', oldest[2][1])
  oldest = redis.call('XRANGE', index, '-', '+', 'COUNT', 2)
end

redis.call('HSET', meta, 'head', text(head), 'bytes', text(bytes), 'watermark', text(watermark))
if writer ~= '' then
  redis.call('HSET', meta, 'writer:' .. writer, text(written))
end
return {generation, head}
