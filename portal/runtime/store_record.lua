#!lua flags=allow-oom
-- Stores a process's record even in a Redis that is out of memory, which is when it is most needed.
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
