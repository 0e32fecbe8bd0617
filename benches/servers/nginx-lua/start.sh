# shellcheck shell=bash
# Nginx with a Lua gate in shared memory. An argument names another of gate.lua's handlers.

modules=$(find_nginx_modules)
start_nginx "${port:?}" "
load_module $modules/ndk_http_module.so;
load_module $modules/ngx_http_lua_module.so;" "
    lua_package_path '$PWD/benches/servers/nginx-lua/?.lua;;';
    lua_shared_dict stock 1m;
    lua_shared_dict clicks 128m;
    init_by_lua_block { require('gate'); ngx.shared.stock:set('1001', 0) }

    geo \$denied { 192.0.2.0/24 1; 198.51.100.0/24 1; 203.0.113.0/24 1; }

    server {
        listen 127.0.0.1:$port;
        server_tokens off;
        default_type application/problem+json;
        location = /buy.php {
            content_by_lua_block { require('gate').${1:-limits_first}() }
        }
    }"
