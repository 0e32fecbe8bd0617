-- Repeats the gate's "not open" and "sold out" inside Nginx. See docs/nginx.md.
--
-- It holds no rules. The gate marks a refusal that anyone would get for the same request, and says how long that
-- holds. Each worker keeps those answers, and hands every other request to the gate.

local ngx = ngx
local var, req, now = ngx.var, ngx.req, ngx.now
local band, rshift = bit.band, bit.rshift

local MAX_ANSWERS, MAX_KEY, MAX_BODY = 512, 4096, 1024
local SLOTS = 8192

-- By request line first, so that any other request costs one look-up and its body is left alone.
local known, count = {}, 0

-- Whatever else can change how the gate reads a request, or the form of its answer. Only the body can hold a NUL.
local function variant(body)
    local key = var.server_port .. "\0" .. (var.http_host or var.host) .. "\0" .. (var.http_accept or "")
    if req.is_internal() then
        key = key .. "\0uri " .. var.uri .. "\0" .. (var.args or "")
    end
    if body ~= "" then
        key = key .. "\0body " .. (var.content_type or "") .. "\0" .. body
    end
    return key
end

-- Nil for one that is large, or whose length is not known ahead.
local function small_body()
    local length = tonumber(var.content_length)
    if not length then
        -- From HTTP/2 on, a body needs no header at all.
        local has_none = not var.http_transfer_encoding and (req.get_method() == "GET" or req.http_version() < 2)
        return has_none and "" or nil
    elseif length == 0 then
        return ""
    elseif length <= MAX_BODY then
        req.read_body()
        return req.get_body_data()
    end
end

-- The hash of the Cookie header, as in src/gate/senders.rs. Nil where the gate might see other bytes than Nginx does.
local function sender()
    local cookie = req.get_headers(0).cookie or ""
    if type(cookie) == "string" and not cookie:find("\t", 1, true) then
        return ngx.crc32_long(cookie)
    end
end

local function has_slot(senders, half)
    local slot = band(half, SLOTS - 1)
    return band(rshift(senders:byte(rshift(slot, 3) + 1), band(slot, 7)), 1) == 1
end

-- Just after a sale, the gate lists those whose click may be a repeat, and so get its first answer.
local function may_be_listed(senders)
    local hash = sender()
    return not hash or has_slot(senders, hash) and has_slot(senders, rshift(hash, 16))
end

local function parse(text)
    local head, body = text:match("^(.-\n)\n(.*)$")
    local headers = { "Content-Length", tostring(#body) }
    for name, value in head:gmatch("([^:]+):(.-)\n") do
        headers[#headers + 1] = name
        headers[#headers + 1] = value
    end
    return { headers = headers, body = body }
end

local edge = {}

function edge.answer()
    local variants = known[var.request]
    local body = variants and small_body()
    local answer = body and variants[variant(body)]
    if not answer or answer.senders and may_be_listed(answer.senders) then
        return
    end
    local time = now()
    -- The clock may have been set back.
    if time >= answer.expires or time < answer.since then
        return
    elseif time >= answer.renew then
        -- One request asks again early, so that the crowd does not all ask when it expires.
        answer.renew = answer.expires
        return
    end
    ngx.status = answer.status
    local header, headers = ngx.header, answer.headers
    for at = 1, #headers, 2 do
        header[headers[at]] = headers[at + 1]
    end
    ngx.print(answer.body)
    return ngx.exit(ngx.HTTP_OK)
end

function edge.learn()
    -- The status is the cheaper look-up, and is absent whenever the edge answered.
    local statuses = var.upstream_status
    local note = statuses and var.upstream_http_stockgate_edge
    if not note then
        return
    end
    local milliseconds, length, encoded, hash, senders = note:match("^(%d%d?%d?) (%d+) (%S+) ?(%d*) ?(%S*)$")
    -- A body that Nginx has put in a file looks like none.
    local line, body = var.request, var.request_body or ""
    local key = variant(body)
    if length ~= tostring(#body) or #line + #key > MAX_KEY then
        return
    end
    -- The hashes differ if Nginx is set to change the cookies on their way.
    if senders ~= "" and tonumber(hash) ~= sender() then
        return
    end

    local answer, hold = parse(ngx.decode_base64(encoded)), milliseconds / 1000
    -- Counted from before the gate was asked, so that a slow reply cannot stretch it.
    answer.since = req.start_time()
    answer.renew, answer.expires = answer.since + hold / 2, answer.since + hold
    answer.status = tonumber(statuses:match("%d+$"))
    answer.senders = senders ~= "" and ngx.decode_base64(senders)

    if count == MAX_ANSWERS then
        -- What the crowd asks for is back after one request.
        known, count = {}, 0
    end
    local variants = known[line] or {}
    count = count + (variants[key] and 0 or 1)
    known[line], variants[key] = variants, answer
end

return edge
