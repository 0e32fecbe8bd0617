-- What a crowd can ask for, and the status, refusal code and text of the right answer.

local BUY, BUY_IN_STOCK = "/buy.php?id=1001&num=1", "/buy.php?id=1002&num=1"
local BOUNDARY = "----WebKitFormBoundaryq7Zk3TnV0aLx9RcE"

local function loser(target, header, body)
    return { target = target, header = header, body = body, status = 409, refusal = "sold_out", text = "sold_out" }
end

local function served(target, text)
    return { target = target, status = 200, text = text }
end

local function part(name, value)
    return ('--%s\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n'):format(BOUNDARY, name, value)
end

return {
    loser = loser(BUY),
    form = loser("/buy.php", "Content-Type: application/x-www-form-urlencoded", "id=1001&num=1"),
    json = loser("/buy.php", "Content-Type: application/json", '{"id":1001,"num":1}'),
    multipart = loser("/buy.php", "Content-Type: multipart/form-data; boundary=" .. BOUNDARY,
        part("id", 1001) .. part("num", 1) .. "--" .. BOUNDARY .. "--\r\n"),
    unkept = loser(BUY, "Connection: close"),
    limited = { target = BUY_IN_STOCK, status = 429, refusal = "rate_limited", text = "rate_limited" },
    winner = served(BUY_IN_STOCK, '"code":200'),
    page = served("/page.php", "ok"),
    state = served("/_stockgate/sales/phones", '"state":"open"'),
    poll = { target = "/_stockgate/sales/tickets/queue", has_place = true, status = 200, text = '"entrant"' },
}
