if redis.call('HGET', KEYS[2], 'epoch') ~= ARGV[1] then
  return redis.error_reply('FENCED')
end
redis.call('SET', KEYS[1], ARGV[2])
