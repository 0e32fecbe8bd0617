# shellcheck shell=bash
# The rows that the table leaves out: other shapes of request, and everything at a large size. They have no targets.

# time_command VARIABLE COMMAND...: sets the variable to the seconds that it took.
time_command() {
    local began=$EPOCHREALTIME
    "${@:2}" || return
    printf -v "$1" %s "$(calculate "$EPOCHREALTIME - $began")"
}

# compare_costs TITLE: each as a multiple of the first.
compare_costs() {
    local label labels=()
    compare "$1" measure_cost
    for label in "${labels[@]:1}"; do ratio cpu_us "$label" "${labels[0]}"; done
}

row_wide() {
    contender 'plain loser' loser stockgate
    contender 'form body' form stockgate
    contender 'JSON body' json stockgate
    contender 'multipart body' multipart stockgate
    contender 'a connection for each request' unkept stockgate
    contender 'a million denied addresses' loser stockgate long_deny_list
    contender '1,000 agent patterns' loser stockgate many_agents
    contender '500 routes' loser stockgate many_routes
    contender '100,000 items' loser stockgate many_items
    compare_costs 'Losers of other shapes'
    contender 'stockgate' loser stockgate
    contender 'a loop that parses nothing' loser floor
    connections=10000 compare 'A loser, on 10,000 open connections' measure_cost
    ratio cpu_us 'stockgate' 'a loop that parses nothing'
}

row_refusals() {
    local code
    need_packages php-cli sqlite3
    contender sold_out loser stockgate
    for code in bad_request not_found buyer_limit; do contender "$code" "$code" stockgate; done
    for code in all_held blocked_buyer closed denied not_open overloaded pass_required paused shop_unreachable; do
        contender "$code" "$code" stockgate "$code"
    done
    contender blocked_agent blocked_agent stockgate filter.deny_agents=chrome
    contender blocked_ip blocked_ip stockgate filter.deny_ips=240.0.0.0/4
    contender no_buyer no_buyer stockgate buyer.from=cookie:absent
    contender rate_limited limited stockgate rate_limited
    contender store_unavailable store_unavailable stockgate redis store_unavailable
    contender too_large too_large stockgate limits.max_body=1KiB
    compare_costs 'Each refusal'
}

# A loser is never looked up. These ask for too much of an item in stock, and are refused once they are known.
row_buyers() {
    need_packages php-cli
    contender 'cookie' buyer_limit stockgate limits.per_buyer=off
    contender 'signed token' verified stockgate limits.per_buyer=off token
    contender 'session in a file' verified stockgate limits.per_buyer=off session_files
    contender 'session in Redis' verified stockgate limits.per_buyer=off session_redis
    contender 'who-am-I' buyer_limit stockgate limits.per_buyer=off who_am_i
    compare_costs 'Each source of buyers'
}

row_ledger() {
    need_packages php-cli sqlite3
    contender 'file, 100' loser stockgate many_slots limits.per_ip=off few_reservations
    contender 'file, 1,000,000' loser stockgate many_slots limits.per_ip=off million_reservations
    contender 'Redis, 100' loser stockgate many_slots limits.per_ip=off redis few_reservations
    contender 'Redis, 1,000,000' loser stockgate many_slots limits.per_ip=off redis million_reservations
    compare 'Reservations in the ledger' measure_ledger
}

measure_ledger() {
    # shellcheck disable=SC2034 # time_load sets them
    local requests bytes elapsed p99 cost before
    record start_seconds "${start_seconds:?}"
    record_gate_memory
    before=$(cpu_microseconds)
    sleep "${seconds:?}"
    record idle_percent "$(calculate "($(cpu_microseconds) - $before) / $seconds / 1e4")"
    time_load
    record loser_us "$cost"
    shape=winner time_load
    record winner_us "$cost"
    time_slowest_purchase
}

# The longest that a purchase takes while the shop reports every order, as its records would.
time_slowest_purchase() {
    local count=${label//[^0-9]/} report
    seq -f '{"order_id":"A%.0f","item":1002,"status":"sold"}' $((count * 9 / 10)) | paste -sd , |
        sed 's/.*/{"orders":[&]}/' >"${work:?}/orders.json"
    report_orders "@$work/orders.json" >/dev/null &
    report=$!
    while
        fetch "${port:?}" '/buy.php?id=1002' --cookie "uid=$((++next_uid))" --output /dev/null --write-out '%{time_total}\n'
        kill -0 "$report" 2>/dev/null
    do :; done >"$work/times"
    wait "$report"
    record slowest_ms "$(calculate "1000 * $(sort -g "$work/times" | tail -n 1)")"
}

# report_orders JSON|@FILE
report_orders() { fetch "${admin_port:?}" /api/orders --oauth2-bearer "$(<"$work/state/admin.token")" --json "$1"; }

row_transfers() {
    local size
    for size in 20 200; do
        shop=php contender "download, $size MB" download stockgate
        shop=php contender "upload, $size MB" upload stockgate
        shop=php contender "chunked upload, $size MB" chunked stockgate
    done
    compare 'Big bodies, to and from PHP-FPM' measure_transfer
}

measure_transfer() {
    local size=${label//[^0-9]/} before moved took
    truncate --size "${size}MB" "${work:?}/body"
    before=$(gate_microseconds)
    time_command took transfer "$size" >"$work/moved"
    moved=$(<"$work/moved")
    [[ $moved == "${size}000000" ]] || die "$label moved $moved bytes"
    record mb_per_second "$(calculate "$size / $took")"
    record gate_us_per_mb "$(calculate "($(gate_microseconds) - $before) / $size")"
    record_gate_memory
}

# Finer than cpu_microseconds, which counts in ticks.
gate_microseconds() { awk '{ sum += $1 } END { printf "%.0f", sum / 1000 }' "/proc/${gate_pid:?}"/task/*/schedstat; }

# transfer MEGABYTES: prints the bytes that arrived.
transfer() (
    taskset -pc "${load_core:?}" "$BASHPID" >/dev/null
    case ${shape:?} in
        download) fetch "${port:?}" "/transfer.php?megabytes=$1" --output /dev/null --write-out '%{size_download}' ;;
        upload) fetch "$port" /transfer.php --upload-file "$work/body" ;;
        chunked) fetch "$port" /transfer.php --upload-file - <"$work/body" ;;
    esac
)

row_commands() {
    local run commands
    need_packages php-cli sqlite3
    forget_samples
    for ((run = 1; run <= ${runs:?}; run++)); do
        say "Commands: run $run of $runs"
        time_commands small_ms 10 few_reservations
        time_last_commands small_ms 100 few_sold
        time_commands large_ms 100000 many_items long_deny_list million_reservations
        time_last_commands large_ms 1000000 million_sold
    done
    print_samples 'Each command, and the calls that a shop or a monitor repeats' "${commands[@]}"
}

# time_commands METRIC SHEET_ROWS VARIANT...
time_commands() {
    local metric=$1 doubt
    commands=()
    start_contender stockgate "${@:3}"
    { echo item,stock && seq -f %.0f,5 300001 $((300000 + $2)); } >"$work/sheet.csv"
    timed check ask_gate check
    timed explain ask_gate explain "http://127.0.0.1:$port/buy.php?id=1001"
    timed status ask_gate status
    timed 'status --json' ask_gate status --json
    timed /metrics fetch "${admin_port:?}" /metrics
    timed '/api/orders, one order' report_orders '{"orders": [{"order_id": "A9", "item": 1002, "status": "cancelled"}]}'
    timed winners ask_gate winners
    timed doubts ask_gate doubts
    doubt=$(ask_gate doubts --json | grep -oP '"id": ?"\K[^"]+' | sed -n 1p)
    timed resolve ask_gate resolve "$doubt" --as sold
    timed 'cancel --order' ask_gate cancel --order A7
    timed 'cancel --buyer' ask_gate cancel --buyer 8
    timed pause ask_gate pause
    timed resume ask_gate resume
    timed shed ask_gate shed 0
    timed busy ask_gate busy off
    timed ban ask_gate ban 192.0.2.1
    timed bans ask_gate bans
    timed unban ask_gate unban 192.0.2.1
    timed reload ask_gate reload
    timed 'stock set' ask_gate stock set 1001 5 --sale phones
    timed 'stock add' ask_gate stock add 1001 5 --sale phones
    timed 'stock load' ask_gate stock load "$work/sheet.csv" --sale phones
    timed 'stock remove' ask_gate stock remove 300001 --sale phones
    stop_servers
}

# time_last_commands METRIC ENTRANTS VARIANT: those for a sale that is over.
time_last_commands() {
    local metric=$1
    start_contender stockgate "$3"
    php benches/load/draw.php "$2" >"$work/draw.json"
    timed 'draw verify' "${gate:?}" draw verify "$work/draw.json"
    sed -i 's/^name = "phones"/name = "next"/; 1i retired_sales = ["phones"]' "$work/stockgate.toml"
    ask_gate reload &>/dev/null
    timed archive ask_gate archive phones
    stop_servers
}

# timed LABEL COMMAND...
timed() {
    local label=$1 took
    commands+=("$label")
    time_command took "${@:2}" >/dev/null 2>"$work/command.log" || die "$label failed: $(<"$work/command.log")"
    record "$metric" "$(calculate "$took * 1000")"
}
