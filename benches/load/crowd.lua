-- wrk script: a crowd of browsers, each with a uid and an address of its own. Arguments are NAME=VALUE:
--
--   shape   what they ask for, and the answer that they must get: see shapes.lua
--   first   the first uid
--   check   read every reply. That slows wrk down, so a timed run only counts statuses and bytes.
--   rate    requests a second, in place of as many as possible
--   places  a file of values for the shape's cookie, one a line
--
-- It ends with a line `result REQUESTS BYTES WRONG MICROSECONDS P99_MICROSECONDS`.

local ffi = require("ffi")
local shapes = dofile("benches/load/shapes.lua")

ffi.cdef("typedef struct { long seconds, nanoseconds; } timespec; int clock_gettime(int, timespec *);")
local CLOCK_MONOTONIC, time = 1, ffi.new("timespec")

local HEADERS = {
    "Host: shop.example.com",
    "User-Agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
        .. "Chrome/140.0.0.0 Safari/537.36",
    "Accept: application/json, text/plain, */*",
    "Accept-Encoding: gzip, deflate, br, zstd",
    "Accept-Language: en-US,en;q=0.9",
    "Referer: https://shop.example.com/product.php?id=1001",
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
    "X-Forwarded-Proto: https",
}

local thread, shape, uid, before, after, places

local function milliseconds()
    ffi.C.clock_gettime(CLOCK_MONOTONIC, time)
    return tonumber(time.seconds) * 1e3 + tonumber(time.nanoseconds) / 1e6
end

-- The request's text before and after its Cookie and X-Forwarded-For. LuaJIT hashes only a few bytes of a string,
-- some from its middle, and crawls if those are the same for every buyer. So the session id has to lie there.
local function halves()
    local lines = { (shape.body and "POST " or "GET ") .. shape.target .. " HTTP/1.1", unpack(HEADERS) }
    lines[#lines + 1] = shape.header
    lines[#lines + 1] = shape.body and "Content-Length: " .. #shape.body
    local text = table.concat(lines, "\r\n") .. "\r\n\r\n" .. (shape.body or "")
    local first = text:sub(1, math.min(#text / 2 + 50, text:find("\r\n\r\n") + 1)):match("^.*\r\n")
    return first, text:sub(#first + 1)
end

local function check(status, headers, body)
    local code = headers["Stockgate-Refusal"] or headers["stockgate-refusal"]
    if status ~= shape.status or code ~= shape.refusal or not body:find(shape.text, 1, true) then
        wrk.thread:set("wrong", wrk.thread:get("wrong") + 1)
    end
end

local function pace(rate)
    local due
    return function()
        local now = milliseconds()
        due = (due or now) + 1000 / rate
        return math.max(0, math.floor(due - now))
    end
end

function setup(only_thread)
    thread = only_thread
    thread:set("wrong", 0)
end

function init(args)
    local given = {}
    for _, argument in ipairs(args) do
        local name, value = argument:match("^(%w+)=?(.*)$")
        given[name] = value
    end
    shape, uid = shapes[given.shape], tonumber(given.first)
    before, after = halves()
    wrk.thread:set("is_error", shape.status >= 400)
    response = given.check and check
    delay = given.rate and pace(given.rate)
    if shape.cookie then
        places = {}
        for place in io.lines(given.places) do
            places[#places + 1] = "; " .. shape.cookie .. "=" .. place
        end
    end
end

function request()
    uid = uid + 1
    return ("%sCookie: session=%s; uid=%d%s\r\nX-Forwarded-For: %d.%d.%d.%d\r\n%s"):format(
        before, bit.tohex(uid * 40503):rep(12), uid, places and places[uid % #places + 1] or "",
        240 + bit.rshift(uid, 24) % 15, bit.rshift(uid, 16) % 256, bit.rshift(uid, 8) % 256, uid % 256, after)
end

function done(summary, latency)
    local errors = summary.errors
    local wrong = thread:get("wrong") + errors.connect + errors.read + errors.write + errors.timeout
        + (thread:get("is_error") and summary.requests - errors.status or errors.status)
    print(("result %d %d %d %d %d")
        :format(summary.requests, summary.bytes, wrong, summary.duration, latency:percentile(99)))
end
