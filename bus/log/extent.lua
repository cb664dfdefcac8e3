#!lua flags=no-writes
-- Not a transaction, which a Redis that is out of memory refuses even if it only reads.
local meta, index = KEYS[1], KEYS[2]
return {
  redis.call('HMGET', meta, 'generation', 'start', 'head', 'bytes', 'watermark', 'offered'),
  redis.call('XRANGE', index, '-', '+', 'COUNT', 1),
}
