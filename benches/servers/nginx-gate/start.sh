# shellcheck shell=bash
# Nginx and the gate, over a unix socket with keep-alive. Arguments: http or fastcgi, then `edge` or a gate's variants.

door=$1 edge='' start=(start_nginx "${port:?}" '')
shift
cp nginx/*.conf "${work:?}"
if [[ ${1:-} == edge ]]; then
    shift
    edge='include stockgate-edge.conf;' start=(start_lua_nginx)
    install -D lua/edge.lua "$work/stockgate/edge.lua"
fi

if [[ $door == http ]]; then
    start_gate "$work/http.sock" "$@"
    sed -i "s|127.0.0.1:8080|unix:$work/http.sock|" "$work/stockgate-http.conf"
    echo "$edge" >>"$work/stockgate-proxy.conf"
    "${start[@]}" "
    include stockgate-http.conf;
    server { listen 127.0.0.1:$port; include stockgate-server.conf; }"
else
    start_gate "$work/http.sock" fastcgi_door "$@"
    "${start[@]}" "
    upstream stockgate { server unix:$work/fcgi.sock; keepalive 1024; keepalive_requests 1000000; }
    server {
        listen 127.0.0.1:$port;
$(php_location stockgate "fastcgi_keep_conn on; fastcgi_next_upstream off; $edge")
    }"
fi
