-- The peers' settlement.
local item, buyer, outcome = ARGV[1], ARGV[2], ARGV[3]

if outcome == 'sold' then
  redis.call('HSET', 'buyers:' .. item, buyer, 'sold')
elseif redis.call('HDEL', 'buyers:' .. item, buyer) == 1 then
  redis.call('INCR', 'stock:' .. item)
end
return outcome
