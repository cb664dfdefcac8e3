-- Gives the live workers' records, and for each lease its holder, its report and for how long it has been free.
local with_steps, records, live, found = ARGV[1] == '1', {}, {}, {}
for _, stored in ipairs(redis.call('HVALS', workers)) do
  local record = cjson.decode(stored)
  if record.expires_ms > now then
    live[record.name] = cjson.encode(record.name)
    table.insert(records, stored)
  end
end
-- The keys come as one argument, since the client would take longer to send thousands than Redis to read them.
for at, lease in ipairs(cjson.decode(ARGV[2])) do
  local held = redis.call('HMGET', lease, 'worker', 'expires', 'report')
  local expires, report = tonumber(held[2]) or 0, held[3] or ''
  if expires == BOUND and (with_steps or string.find(report, '"heard_us":', 1, true)) then
    report = with_clocks(report, redis.call('HGET', bound_to(held[1]), lease))
  end
  local holder = expires > now and (expires ~= BOUND and cjson.encode(held[1]) or live[held[1]]) or 'null'
  -- Writing a number costs more than the rest does.
  local free_ms = expires == BOUND and '-1' or string.format('%.0f', now - expires)
  found[at] = '[' .. holder .. ',' .. (report == '' and '{}' or report) .. ',' .. free_ms .. ']'
end
return '[[' .. table.concat(records, ',') .. '],[' .. table.concat(found, ',') .. ']]'
