-- The peers' reservation. Stock comes first, as in the gate, so that a loser writes nothing.
local item, buyer, address = ARGV[1], ARGV[2], ARGV[3]

if (tonumber(redis.call('GET', 'stock:' .. item)) or 0) < 1 then
  return 'sold_out'
end
local clicks = redis.call('INCR', 'clicks:' .. address)
if clicks == 1 then
  redis.call('EXPIRE', 'clicks:' .. address, 2)
end
if clicks > 20 or redis.call('HSETNX', 'buyers:' .. item, buyer, 'held') == 0 then
  return 'rate_limited'
end
redis.call('DECR', 'stock:' .. item)
return 'reserved'
