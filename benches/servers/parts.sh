# shellcheck shell=bash
# What several contenders are built from. Needs the libraries that scripts/bench sources.

export sold_out='{"title":"Conflict","status":409,"code":"sold_out","detail":"This item is sold out."}'
denied_networks='192.0.2.0/24 198.51.100.0/24 203.0.113.0/24'
# Item 1002 never runs out. A row may set how many there are of item 1001, and which shop is behind the contenders.
plenty=100000000
stock=0
shop=stub

# start_floor PORT|SOCKET STATUS BODY HEADER...
start_floor() {
    local reply
    printf -v reply '%s\r\n' "HTTP/1.1 $2" "${@:4}" "Content-Length: ${#3}" ''
    [[ ${out:?}/floor -nt benches/servers/floor/floor.c ]] || cc -O2 -o "$out/floor" benches/servers/floor/floor.c
    start_server floor "$1" "$out/floor" "$1" "$reply$3"
}

# Starts the row's shop, and sets $shop_url and $shop_root.
start_backend() {
    shop_root=$PWD/benches/shop
    case $shop in
        stub)
            # Sells at once, so that what is measured is the gate and not PHP.
            start_floor "${work:?}/shop.sock" '200 OK' '{"code":200,"msg":"ok"}' 'Content-Type: application/json'
            shop_url=http+unix://$work/shop.sock
            return
            ;;
        php) start_php '' ;;
        example)
            start_shop ''
            reset_shop
            shop_sql -e "UPDATE products SET stock = $stock WHERE id = 1001"
            ;;
    esac
    shop_url=fastcgi+unix://${fpm_socket:?}
}

# Listens on $work/redis.sock. Every write is on disk before its reply, as in the gate's ledger.
start_redis() {
    start_server redis "$work/redis.sock" redis-server --port 0 --unixsocket "$work/redis.sock" --dir "$work" \
        --save '' --appendonly yes --appendfsync always --auto-aof-rewrite-percentage 0
}

redis() { redis-cli -s "$work/redis.sock" "$@"; }

# A Redis with the peers' stock and scripts. Sets $reserve_sha and $settle_sha.
start_stock_redis() {
    start_redis
    redis mset stock:1001 "$stock" stock:1002 "$plenty" >/dev/null
    reserve_sha=$(redis -x script load <benches/servers/redis/reserve.lua)
    settle_sha=$(redis -x script load <benches/servers/redis/settle.lua)
    export reserve_sha settle_sha
}

# start_gate LISTEN [VARIANT...]: a variant is KEY=VALUE, or is named in stockgate/*variants.sh.
start_gate() {
    local variant command after_start=()
    gate_listen=$1 gate_flags=()
    start_backend
    sed "s|@SHOP@|$shop_url|; s|@ROOT@|$shop_root|; s|@STOCK@|1001 = $stock, 1002 = $plenty|" \
        benches/servers/stockgate/stockgate.toml >"$work/stockgate.toml"
    for variant in "${@:2}"; do
        if [[ $variant == *=* ]]; then gate_flags+=(--set "$variant"); else "with_$variant"; fi
    done
    run_gate
    for command in "${after_start[@]}"; do $command >/dev/null; done
}

# Starts the gate as start_gate last set it up. Sets $gate_pid and $admin_port.
run_gate() {
    local address=127.0.0.1:$gate_listen deadline=$((SECONDS + 120))
    [[ $gate_listen != /* ]] || address=unix:$gate_listen
    pick_port admin_port
    start_server stockgate "$gate_listen" "${gate:?}" run -c "$work/stockgate.toml" --listen "$address" \
        --admin "127.0.0.1:${admin_port:?}" "${gate_flags[@]}"
    export gate_pid=${server_pids[-1]:?}
    # A ledger in Redis takes a moment to join.
    until fetch "$admin_port" /readyz 2>/dev/null >&2; do
        ((SECONDS < deadline)) || die "the gate never became ready"
        sleep 0.05
    done
}

# fetch PORT PATH [CURL_ARGUMENT...]
fetch() { curl --silent --show-error --fail --max-time 60 --noproxy '*' "http://127.0.0.1:$1$2" "${@:3}"; }

# ask_gate COMMAND...
ask_gate() { "$gate" -c "$work/stockgate.toml" --admin "127.0.0.1:$admin_port" "$@"; }

# start_lua_nginx HTTP
start_lua_nginx() {
    local modules
    modules=$(find_nginx_modules)
    start_nginx "${port:?}" "
load_module $modules/ndk_http_module.so;
load_module $modules/ngx_http_lua_module.so;" "
    lua_package_path '$work/?.lua;$PWD/benches/servers/?.lua;;';
$1"
}

# The deny list as Nginx's \$denied.
deny_list() {
    echo "geo \$denied { ${denied_networks// / 1; } 1; }"
}

# php_location UPSTREAM [DIRECTIVES]: with the parameters that Nginx ships.
php_location() {
    cat <<END
        location ~ \.php\$ {
            root $shop_root;
            include $(dirname "$(nginx -V 2>&1 | grep -oP -- '--conf-path=\K\S+')")/fastcgi.conf;
            fastcgi_pass $1;
            ${2:-}
        }
END
}
