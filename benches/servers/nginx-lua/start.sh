# shellcheck shell=bash
# Nginx with a Lua gate in shared memory. The argument names one of gate.lua's handlers.

start_lua_nginx "
    lua_shared_dict stock 1m;
    lua_shared_dict clicks 128m;
    init_by_lua_block { require('nginx-lua.gate'); ngx.shared.stock:set('1001', 0) }
    $(deny_list)

    server {
        listen 127.0.0.1:${port:?};
        default_type application/problem+json;
        location = /buy.php {
            content_by_lua_block { require('nginx-lua.gate').$1() }
        }
    }"
