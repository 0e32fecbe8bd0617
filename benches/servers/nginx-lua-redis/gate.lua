-- A flash-sale gate for Nginx with its stock in Redis: one script reserves, a subrequest buys, another script settles.

local ngx = ngx
local var = ngx.var
local redis, shared = require("nginx.redis"), require("nginx-lua.gate")

local POOL = { pool_size = 256 }

local gate = {}

local function run(script, item, buyer, last)
    local connection = redis:new()
    assert(connection:connect(gate.socket, POOL))
    local outcome = assert(connection:evalsha(script, 0, item, buyer, last))
    connection:set_keepalive()
    return outcome
end

function gate.buy()
    local refused = shared.filter()
    if refused then
        return shared.answer(refused)
    end
    local item, buyer = var.arg_id, var.cookie_uid
    local outcome = run(gate.reserve, item, buyer, var.remote_addr)
    if outcome ~= "reserved" then
        return shared.answer(outcome == "sold_out" and shared.SOLD_OUT or shared.RATE_LIMITED)
    end
    local reply = ngx.location.capture("/shop/buy.php", { args = var.args })
    run(gate.settle, item, buyer, reply.body:find('"code":200', 1, true) and "sold" or "refused")
    ngx.status = reply.status
    ngx.header["Content-Type"] = reply.header["Content-Type"]
    ngx.header["Content-Length"] = #reply.body
    ngx.print(reply.body)
end

return gate
