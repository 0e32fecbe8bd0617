-- What a crowd can ask for, and the status, refusal code and text of the right answer.

local BUY, BUY_IN_STOCK, BUY_TOO_MANY = "/buy.php?id=1001&num=1", "/buy.php?id=1002&num=1", "/buy.php?id=1002&num=2"
local FORM = "Content-Type: application/x-www-form-urlencoded"
local BOUNDARY = "----WebKitFormBoundaryq7Zk3TnV0aLx9RcE"

local function refused(status, code, target, shape)
    shape = shape or {}
    shape.target, shape.status, shape.refusal, shape.text = target or BUY_IN_STOCK, status, code, code
    return shape
end

local function loser(target, header, body)
    return refused(409, "sold_out", target, { header = header, body = body })
end

local function served(target, text, cookie)
    return { target = target, status = 200, text = text, cookie = cookie }
end

local function part(name, value)
    return ('--%s\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'):format(BOUNDARY, name, value)
end

return {
    loser = loser(BUY),
    form = loser("/buy.php", FORM, "id=1001&num=1"),
    json = loser("/buy.php", "Content-Type: application/json", '{"id":1001,"num":1}'),
    multipart = loser("/buy.php", "Content-Type: multipart/form-data; boundary=" .. BOUNDARY,
        part("id", 1001) .. part("num", 1) .. "--" .. BOUNDARY .. "--\r\n"),
    unkept = loser(BUY, "Connection: close"),
    limited = refused(429, "rate_limited"),
    winner = served(BUY_IN_STOCK, '"code":200'),
    page = served("/page.php", "ok"),
    state = served("/_stockgate/sales/phones", '"state":"open"'),
    poll = served("/_stockgate/sales/tickets/queue", '"entrant"', "stockgate_place_tickets"),

    bad_request = refused(400, "bad_request", "/buy.php?id=01001"),
    too_large = refused(413, "too_large", BUY, { header = FORM, body = ("x"):rep(1100) }),
    no_buyer = refused(401, "no_buyer"),
    blocked_ip = refused(403, "blocked_ip"),
    blocked_agent = refused(403, "blocked_agent"),
    blocked_buyer = refused(403, "blocked_buyer"),
    denied = refused(403, "denied"),
    not_open = refused(403, "not_open"),
    pass_required = refused(403, "pass_required"),
    closed = refused(410, "closed"),
    not_found = refused(404, "not_found", "/_stockgate/sales/none"),
    all_held = refused(409, "all_held", BUY),
    buyer_limit = refused(409, "buyer_limit", BUY_TOO_MANY),
    verified = refused(409, "buyer_limit", BUY_TOO_MANY, { cookie = "PHPSESSID" }),
    overloaded = refused(503, "overloaded"),
    paused = refused(503, "paused"),
    store_unavailable = refused(503, "store_unavailable"),
    shop_unreachable = refused(502, "shop_unreachable"),
}
