-- The refusing half of a flash-sale gate for Nginx: filters, rate limits and a stock flag in shared
-- memory. It uses only the FFI-backed API and cached regular expressions, and builds each body once.

local ngx = ngx
local var, find = ngx.var, ngx.re.find
local stock, clicks = ngx.shared.stock, ngx.shared.clicks

local SCRIPT_AGENTS = "python|scrapy|wget|go-http-client|libwww-perl|node-fetch"

local function refusal(status, title, code, detail)
    local body = ('{"title":"%s","status":%d,"code":"%s","detail":"%s"}')
        :format(title, status, code, detail)
    return { status = status, code = code, body = body, length = tostring(#body) }
end

local BLOCKED_IP = refusal(403, "Forbidden", "blocked_ip", "This address is blocked.")
local BLOCKED_AGENT = refusal(403, "Forbidden", "blocked_agent", "This client is blocked.")
local NO_BUYER = refusal(401, "Unauthorized", "no_buyer", "Please log in.")
local RATE_LIMITED = refusal(429, "Too Many Requests", "rate_limited", "Please wait a moment.")
local SOLD_OUT = refusal(409, "Conflict", "sold_out", "This item is sold out.")

local function filter()
    if var.denied == "1" then
        return BLOCKED_IP
    elseif find(var.http_user_agent or "", SCRIPT_AGENTS, "ijo") then
        return BLOCKED_AGENT
    end
end

-- Fixed windows, the cheapest limiter there is, at stockgate's default rates.
local function limit(item)
    if clicks:incr(var.binary_remote_addr, 1, 0, 2) > 20 then
        return RATE_LIMITED
    end
    local buyer = var.cookie_uid
    if not buyer then
        return NO_BUYER
    elseif clicks:incr(item .. ":" .. buyer, 1, 0, 6) > 3 then
        return RATE_LIMITED
    end
end

local function flag(item)
    if stock:get(item) == 0 then
        return SOLD_OUT
    end
end

local function answer(refused)
    if not refused then
        return ngx.exit(ngx.HTTP_NO_CONTENT)
    end
    ngx.status = refused.status
    local header = ngx.header
    header["Stockgate-Refusal"] = refused.code
    header["Cache-Control"] = "no-store"
    header["Content-Length"] = refused.length
    ngx.print(refused.body)
end

local gate = { filter = filter, answer = answer, SOLD_OUT = SOLD_OUT, RATE_LIMITED = RATE_LIMITED }

function gate.limits_first()
    local item = var.arg_id or ""
    return answer(filter() or limit(item) or flag(item))
end

function gate.flag_first()
    local item = var.arg_id or ""
    return answer(filter() or flag(item) or limit(item))
end

return gate
