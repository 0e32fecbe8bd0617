-- One round trip of a gate: fetch what changed since it last looked, then apply its transitions, each whole or not
-- at all. The rules are in the gate. This script only compares versions and bounds.
--
-- KEYS[1] is the whole ledger, one hash, so that no part of it can go missing alone:
--   r:ID  a record, as JSON       c:NAME  a counter       f:SEQ  the id that change SEQ wrote
--   format, run, epoch, seq       the layout's version, the server's run, this history's name, its last change
-- ARGV: the gate's epoch, the last change that it saw, a later epoch in case one is needed, then for each transition
--   the number of writes and of moves, (id, version expected, JSON or '' to delete)..., (counter, by, least, most)...
-- Returns {status, epoch, seq, {id, JSON, ...}, {result, ...}}. A result is 0 if applied, -1 for a conflict, or else
-- the position of the move whose bound refused it.
local FORMAT, FEED_LENGTH, PAGE = '1', 65536, 2000
local key, epoch, seen = KEYS[1], ARGV[1], tonumber(ARGV[2])

local info = redis.call('INFO', 'replication')
if not info:find('role:master', 1, true) then
  return redis.error_reply('READONLY this server is a replica')
end
-- A master takes a new replication id whenever it starts or is promoted.
local run = info:match('master_replid:(%x+)')
local meta = redis.call('HMGET', key, 'format', 'run', 'epoch', 'seq')
if meta[1] and meta[1] ~= FORMAT then
  return { 'format', meta[1], 0, {}, {} }
end
local seq = tonumber(meta[4]) or 0
-- The gate has seen more than this server holds, or a later history on another: sales may have been lost.
local is_new_history = meta[2] ~= run or meta[3] < epoch or (meta[3] == epoch and seq < seen)
if is_new_history or #ARGV > 3 then
  -- Redis does not roll a script back, so a write that an ACL forbids must fail here and not within a transition.
  redis.call('HINCRBY', key, 'seq', 0)
  redis.call('HDEL', key, 'f:0')
  redis.call('HSET', key, 'format', FORMAT)
end
if is_new_history then
  redis.call('HSET', key, 'run', run, 'epoch', ARGV[3])
  return { 'rescan', ARGV[3], seq, {}, {} }
end
if meta[3] ~= epoch or seq - seen > FEED_LENGTH then
  return { 'rescan', meta[3], seq, {}, {} }
end

local feed, last = {}, math.min(seq, seen + PAGE)
for change = seen + 1, last do
  local id = redis.call('HGET', key, 'f:' .. change)
  feed[#feed + 1] = id
  feed[#feed + 1] = redis.call('HGET', key, 'r:' .. id) or ''
end
if last < seq then
  return { 'behind', epoch, last, feed, {} }
end

local function apply(writes, moves, stop)
  local is_repeat, is_conflict = true, false
  for at = writes, moves - 1, 3 do
    local stored = redis.call('HGET', key, 'r:' .. ARGV[at]) or ''
    is_repeat = is_repeat and stored == ARGV[at + 2]
    is_conflict = is_conflict or (stored:match('"version":(%d+)') or '0') ~= ARGV[at + 1]
  end
  if is_repeat then return 0 end
  if is_conflict then return -1 end
  for at = moves, stop - 1, 4 do
    local least, most = tonumber(ARGV[at + 2]), tonumber(ARGV[at + 3])
    if least or most then
      local value = (tonumber(redis.call('HGET', key, 'c:' .. ARGV[at])) or 0) + tonumber(ARGV[at + 1])
      if value < (least or value) or value > (most or value) then return (at - moves) / 4 + 1 end
    end
  end
  for at = moves, stop - 1, 4 do
    if ARGV[at + 1] ~= '0' and redis.call('HINCRBY', key, 'c:' .. ARGV[at], ARGV[at + 1]) == 0 then
      redis.call('HDEL', key, 'c:' .. ARGV[at])
    end
  end
  for at = writes, moves - 1, 3 do
    seq = seq + 1
    redis.call('HSET', key, 'r:' .. ARGV[at], ARGV[at + 2], 'f:' .. seq, ARGV[at], 'seq', seq)
    if ARGV[at + 2] == '' then redis.call('HDEL', key, 'r:' .. ARGV[at]) end
    if seq > FEED_LENGTH then redis.call('HDEL', key, 'f:' .. (seq - FEED_LENGTH)) end
  end
  return 0
end

local results, at = {}, 4
while at <= #ARGV do
  local moves = at + 2 + 3 * tonumber(ARGV[at])
  local stop = moves + 4 * tonumber(ARGV[at + 1])
  results[#results + 1] = apply(at + 2, moves, stop)
  at = stop
end
return { 'applied', epoch, seq, feed, results }
