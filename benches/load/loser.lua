-- wrk script: a crowd of browsers asks for an item that is gone.
--
-- With the argument "check" it reads every reply. That slows wrk down, so a timed run only counts
-- statuses and bytes, and scripts/bench compares those with the checked run.

local BUYERS = 200000

local REQUEST = table.concat({
    "GET /buy.php?id=1001&num=1 HTTP/1.1",
    "Host: shop.example.com",
    "User-Agent: Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
        .. "Chrome/140.0.0.0 Safari/537.36",
    "Accept: application/json, text/plain, */*",
    "Accept-Encoding: gzip, deflate, br, zstd",
    -- LuaJIT hashes only a few bytes of a string, some from its middle. Were those the same for
    -- every buyer, making the requests would take hours. So the session id has to lie there.
    "Cookie: uid=%d; session=%s",
    "Accept-Language: en-US,en;q=0.9",
    "Referer: https://shop.example.com/product.php?id=1001",
    "Sec-Fetch-Dest: empty",
    "Sec-Fetch-Mode: cors",
    "Sec-Fetch-Site: same-origin",
    "X-Forwarded-For: 240.%d.%d.%d",
    "X-Forwarded-Proto: https",
    "\r\n",
}, "\r\n")

local requests, turn, threads = {}, 0, {}

local function request_of(uid)
    local session = ("%08x"):format(uid * 2654435761 % 2 ^ 31):rep(12)
    return REQUEST:format(uid, session, math.floor(uid / 65536), math.floor(uid / 256) % 256, uid % 256)
end

local function check(status, headers)
    local code = headers["Stockgate-Refusal"] or headers["stockgate-refusal"]
    if status ~= 409 or code ~= "sold_out" then
        wrk.thread:set("wrong", wrk.thread:get("wrong") + 1)
    end
end

function setup(thread)
    thread:set("wrong", 0)
    table.insert(threads, thread)
end

function init(args)
    -- The checked run has buyers of its own, so that it uses up nobody's rate limit.
    local first_uid = 100000
    if args[1] == "check" then
        response = check
        first_uid = first_uid + BUYERS
    end
    for buyer = 1, BUYERS do
        requests[buyer] = request_of(first_uid + buyer)
    end
end

function request()
    turn = turn % BUYERS + 1
    return requests[turn]
end

function done(summary)
    local errors = summary.errors
    local wrong = summary.requests - errors.status + errors.connect + errors.read + errors.write + errors.timeout
    for _, thread in ipairs(threads) do
        wrong = wrong + thread:get("wrong")
    end
    print(("result %d %d %d"):format(summary.requests, summary.bytes, wrong))
end
