-- One round trip of a gate: fetch what changed since it last looked, then apply its transitions, each whole or not
-- at all. The rules are in the gate. This script only compares versions and bounds.
--
-- KEYS[1] is the whole ledger, one hash, so that no part of it can go missing alone:
--   r:ID  a record, as JSON       c:NAME  a counter       f:SEQ  the id that change SEQ wrote
--   format, run, epoch, seq       the layout's version, the server's run, this history's name, its last change
-- ARGV: the gate's epoch, the last change that it saw, a later epoch in case one is needed, then for each transition
--   the number of writes and of moves, (r:ID, version expected, JSON or '' to delete)..., (c:NAME, by, least, most)...
-- Returns {status, epoch, seq, {id, JSON, ...}, {result, ...}}. A result is 0 if applied, -1 for a conflict, or else
-- the position of the move whose bound refused it.
local FORMAT, FEED_LENGTH, PAGE, PAGE_BYTES, PIECE = '1', 65536, 2000, 1000000, 4000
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
  -- Redis does not roll a script back, so a write that an ACL forbids must fail here and not halfway through a batch.
  -- A full Redis checks only a script's first write, and lets HDEL through.
  redis.call('HSET', key, 'format', FORMAT)
  redis.call('HDEL', key, 'f:0')
end
if is_new_history then
  redis.call('HSET', key, 'run', run, 'epoch', ARGV[3])
  return { 'rescan', ARGV[3], seq, {}, {} }
end
if meta[3] ~= epoch or seq - seen > FEED_LENGTH then
  return { 'rescan', meta[3], seq, {}, {} }
end

-- A call costs more than its work, so each takes as many words as Lua can pass.
local function call(command, words)
  local replies = {}
  for from = 1, #words, PIECE do
    local reply = redis.call(command, key, unpack(words, from, math.min(from + PIECE - 1, #words)))
    for at = 1, command == 'HMGET' and #reply or 0 do replies[from + at - 1] = reply[at] or '' end
  end
  return replies
end

local feed, names, bytes, last = {}, {}, 0, math.min(seq, seen + PAGE)
for at = 1, last - seen do names[at] = 'f:' .. (seen + at) end
local ids = call('HMGET', names)
for at, id in ipairs(ids) do names[at] = 'r:' .. id end
for at, json in ipairs(call('HMGET', names)) do
  feed[2 * at - 1], feed[2 * at], bytes = ids[at], json, bytes + #json
  -- A reply that cannot arrive within the gate's timeout would be asked for again and again.
  if bytes > PAGE_BYTES then
    last = seen + at
    break
  end
end
if last < seq then
  return { 'behind', epoch, last, feed, {} }
end

-- Calls `visit` with the places in ARGV where each transition's writes begin, its moves begin, and it ends.
local function each_transition(visit)
  local at = 4
  while ARGV[at] do
    local moves = at + 2 + 3 * ARGV[at]
    local stop = moves + 4 * ARGV[at + 1]
    visit(at + 2, moves, stop)
    at = stop
  end
end

-- The batch is worked out on a copy of the fields that it names.
local fields, before, after = {}, {}, {}
local function need(field)
  if not after[field] then fields[#fields + 1], after[field] = field, '' end
end
each_transition(function(writes, moves, stop)
  for at = writes, moves - 1, 3 do need(ARGV[at]) end
  for at = moves, stop - 1, 4 do need(ARGV[at]) end
end)
for at, value in ipairs(call('HMGET', fields)) do before[at], after[fields[at]] = value, value end

local results, sets, deletes = {}, {}, {}
local function set(field, value)
  local count = #sets
  sets[count + 1], sets[count + 2] = field, value
end

local function apply(writes, moves, stop)
  local is_repeat, is_conflict = true, false
  for at = writes, moves - 1, 3 do
    local stored = after[ARGV[at]]
    is_repeat = is_repeat and stored == ARGV[at + 2]
    is_conflict = is_conflict or (stored:match('"version":(%d+)') or '0') ~= ARGV[at + 1]
  end
  if is_repeat then return 0 end
  if is_conflict then return -1 end
  for at = moves, stop - 1, 4 do
    local value, least, most = (tonumber(after[ARGV[at]]) or 0) + ARGV[at + 1], ARGV[at + 2], ARGV[at + 3]
    if least ~= '' and value < tonumber(least) or most ~= '' and value > tonumber(most) then
      return (at - moves) / 4 + 1
    end
  end
  for at = moves, stop - 1, 4 do
    local value = (tonumber(after[ARGV[at]]) or 0) + ARGV[at + 1]
    after[ARGV[at]] = value == 0 and '' or value
  end
  for at = writes, moves - 1, 3 do
    seq, after[ARGV[at]] = seq + 1, ARGV[at + 2]
    set(('f:%d'):format(seq), ARGV[at]:sub(3))
    if seq > FEED_LENGTH then deletes[#deletes + 1] = ('f:%d'):format(seq - FEED_LENGTH) end
  end
  return 0
end
each_transition(function(writes, moves, stop) results[#results + 1] = apply(writes, moves, stop) end)

if #sets > 0 then set('seq', seq) end
for at, field in ipairs(fields) do
  local value = after[field]
  if value == '' and before[at] ~= '' then
    deletes[#deletes + 1] = field
  elseif value ~= before[at] then
    set(field, value)
  end
end
call('HSET', sets)
call('HDEL', deletes)
return { 'applied', epoch, seq, feed, results }
