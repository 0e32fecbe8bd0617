# shellcheck shell=bash
# Nginx with a Lua gate whose stock is in Redis, over kept unix sockets.

start_backend
start_stock_redis
start_lua_nginx "
    init_by_lua_block {
        local gate = require('nginx-lua-redis.gate')
        gate.socket, gate.reserve, gate.settle = 'unix:${work:?}/redis.sock', '${reserve_sha:?}', '${settle_sha:?}'
    }
    $(deny_list)
    upstream shop { server unix:$work/shop.sock; keepalive 256; keepalive_requests 1000000; }

    server {
        listen 127.0.0.1:${port:?};
        default_type application/problem+json;
        location = /buy.php {
            content_by_lua_block { require('nginx-lua-redis.gate').buy() }
        }
        location /shop/ {
            internal;
            proxy_pass http://shop/;
            proxy_http_version 1.1;
            proxy_set_header Connection '';
        }
    }"
