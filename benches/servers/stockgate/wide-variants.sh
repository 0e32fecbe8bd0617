# shellcheck shell=bash
# The variants that wide.sh uses. start_gate runs the commands in $after_start once the gate is ready.

# Every other address, so that no two merge into a range.
with_long_deny_list() {
    awk 'BEGIN { for (n = 0; n < 2e6; n += 2) printf "10.%d.%d.%d\n", n / 65536, n / 256 % 256, n % 256 }' >"${work:?}/deny.txt"
    extend_section filter <<<'deny_ips_file = "deny.txt"'
}

with_many_agents() {
    echo "deny_agents = [$(printf '"crawler%d/[0-9]+", ' {1..1000})]" | extend_section filter
}

with_many_routes() {
    printf '[[route]]\naction = "buy"\npath = "/buy%d.php"\nitem = "param:id"\nsold = { status = 200 }\n' {2..500} |
        append_config
}

with_many_items() {
    { printf '[[sale]]\nname = "catalogue"\n[sale.stock]\n' && printf '%d = 5\n' {100003..200000}; } | append_config
}

extend_sale() { sed -i '/^name = "phones"/r /dev/stdin' "$work/stockgate.toml"; }

with_not_open() { extend_sale <<<'opens = 2999-01-01T00:00:00Z'; }

with_closed() { extend_sale <<<'closes = 2001-01-01T00:00:00Z'; }

with_pass_required() { extend_sale <<<'pass = true'; }

with_denied() { printf '[[route]]\naction = "deny"\npath = "/buy.php"\n' | append_config; }

with_paused() { after_start+=('ask_gate pause'); }

with_overloaded() { after_start+=('ask_gate busy on'); }

with_blocked_buyer() {
    gate_flags+=(--buyer header:Host)
    after_start+=('ask_gate ban --buyer shop.example.com')
}

with_rate_limited() {
    with_route_limit
    after_start+=("fetch ${port:?} /buy.php?id=1002 --cookie uid=1")
}

with_all_held() { after_start+=('ask_gate stock set 1001 1' 'add_reservations 1001 in_cart=1'); }

with_store_unavailable() { after_start+=("redis acl setuser default -@all"); }

with_shop_unreachable() { gate_flags+=(--set "upstream.servers=http+unix://$work/absent.sock"); }

# The load shows these in turn, from $work/places. There are more than the gate remembers.
credentials() { php benches/load/credentials.php "$1" 100000 "$work"; }

with_session_files() {
    credentials files
    gate_flags+=(--buyer session:uid --set "buyer.session.save_path=$work")
}

with_session_redis() {
    start_redis
    credentials redis | redis --pipe >/dev/null
    gate_flags+=(--buyer session:uid --set "buyer.session.redis=unix://$work/redis.sock")
}

with_token() {
    credentials token
    gate_flags+=(--buyer token:sub --set buyer.token.from=cookie:PHPSESSID --set buyer.token.secret=benchmark)
}

# The stub says that everyone is buyer 200.
with_who_am_i() {
    printf '[buyer.shop]\npath = "/me.php"\nid = { json = "code" }\n' | append_config
    gate_flags+=(--buyer shop)
}

with_million_reservations() { after_start+=('add_reservations 1002 sold=900000 in_cart=50000 in_doubt=50000'); }

with_few_reservations() { after_start+=('add_reservations 1002 sold=90 in_cart=5 in_doubt=5'); }

with_million_sold() { after_start+=('add_reservations 1002 sold=1000000'); }

with_few_sold() { after_start+=('add_reservations 1002 sold=100'); }

# add_reservations ITEM STATE=COUNT...: writes them straight to the store, since selling a million takes minutes.
# Sets $start_seconds to how long the gate then takes to make its first write.
add_reservations() {
    stop_last_server
    if [[ -S $work/redis.sock ]]; then
        # A gate that is new to this Redis, and so has to read all of it.
        rm -r "$work/state"
        redis flushall
        php benches/load/reservations.php redis "$@" | redis --pipe
    else
        php benches/load/reservations.php file "$@" |
            sqlite3 "$work/state/ledger.db" '.mode ascii' '.separator \t \n' '.import /dev/stdin records'
    fi
    time_command start_seconds run_gate_and_write
}

# A gate that has just joined Redis is ready before its own copy is on disk, and writes wait for that.
run_gate_and_write() {
    local try
    run_gate
    for try in {1..12}; do ask_gate stock add 1002 1 --sale phones 2>/dev/null && return; done
    die "the gate made no write in $try tries"
}
