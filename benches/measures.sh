# shellcheck shell=bash
# The ways to measure a contender. Each finds it running on $port, and calls `record` for $label.

connections=128
# Eight digits throughout, so that requests keep their size.
first_uid=10000000
next_uid=$first_uid

# Runs a command on the load's core, for a bounded time: on_load_core SECONDS COMMAND...
on_load_core() {
    timeout --foreground "$1" taskset -c "${load_core:?}" "${@:2}"
}

# run_wrk FILE CONNECTIONS SECONDS ARGUMENT...: the arguments are those of load/crowd.lua.
run_wrk() {
    on_load_core $(($3 + 30)) chrt "--${policy:-other}" 0 wrk --threads 1 --connections "$2" --duration "$3s" \
        --timeout 10s --script benches/load/crowd.lua "http://127.0.0.1:${port:?}" -- \
        "places=$work/places" "${@:4}" >"${work:?}/$1.wrk"
}

# read_wrk FILE: sets $requests, $bytes, $elapsed and $p99, unless any answer was wrong.
read_wrk() {
    local wrong
    read -r _ requests bytes wrong elapsed p99 < <(grep '^result ' "$work/$1.wrk") || die "wrk failed"
    if ((requests == 0 || wrong > 0)) && tail -n 5 "$work"/*.log >&2; then
        die "${label:?} gave $requests answers, with $wrong wrong or missing"
    fi
}

# send_load SECONDS [ARGUMENT...]: buyers who have not been seen before, in the contender's shape.
send_load() {
    run_wrk load "$connections" "$1" "shape=${shape:?}" "first=$next_uid" "${@:2}"
    read_wrk load
    next_uid=$((next_uid + requests + connections + 1))
}

# Sets $cost to the CPU time of a request, after a second in which every answer is read.
time_load() {
    local size before
    send_load 1 check
    size=$(calculate "$bytes / $requests")
    before=$(cpu_microseconds)
    send_load "${seconds:?}"
    cost=$(calculate "($(cpu_microseconds) - $before) / $requests")
    # Replies under way at the end count as bytes but not yet as requests.
    (($(calculate "($bytes - $requests * $size) ^ 2 <= ($requests / 2 + $connections * $size) ^ 2"))) ||
        die "$label's timed replies differ from its checked ones"
}

record_gate_memory() {
    [[ -z ${gate_pid:-} ]] || record gate_mb "$(peak_rss_megabytes "$gate_pid")"
}

measure_cost() {
    local requests bytes elapsed p99 cost
    time_load
    record cpu_us "$cost"
    record per_second "$(calculate "$requests * 1e6 / $elapsed")"
    record_gate_memory
}

# 200 winners and 200 pages a second, each on connections of their own.
measure_latency() {
    local requests bytes elapsed p99 cost probe jobs=() first=90000000
    for probe in winner page; do
        run_wrk "$probe" 2 1 "shape=$probe" "first=$((first - 100000))" rate=200 check &
        jobs+=($!)
    done
    wait "${jobs[@]}"
    jobs=()
    if [[ $label != idle ]]; then
        time_load
        # At a low priority, so that the probes do not wait for the load's core.
        policy=idle run_wrk load "$connections" $((seconds + 2)) "shape=$shape" "first=$next_uid" \
            "rate=$(calculate "0.8 * 1e6 / $cost")" &
        jobs+=($!)
        # The probes meet a steady crowd, not its connecting.
        sleep 1
    fi
    for probe in winner page; do
        run_wrk "$probe" 2 "$seconds" "shape=$probe" "first=$first" rate=200 check &
        jobs+=($!)
    done
    wait "${jobs[@]}"
    for probe in winner page; do
        read_wrk "$probe"
        record "${probe}_p99_ms" "$(calculate "$p99 / 1000")"
    done
    [[ $label != idle ]] || return 0
    read_wrk load
    record losers_percent "$(calculate "100 * $requests * $cost / $elapsed")"
}

measure_drop() {
    local summary orders headers=() header
    for header in 'Cookie: session=5f3a9c1e7b2d4086a1c3e5f7{uid}; uid={uid}' 'Accept: application/json, text/plain, */*' \
        'Accept-Encoding: gzip, deflate, br, zstd' 'Accept-Language: en-US,en;q=0.9' 'Sec-Fetch-Dest: empty' \
        'Referer: https://shop.example.com/product.php?id=1001' 'Sec-Fetch-Mode: cors' 'Sec-Fetch-Site: same-origin'; do
        headers+=(--header "$header")
    done
    summary=$(on_load_core 700 "${gate:?}" rehearse "http://127.0.0.1:$port/buy.php?id=1001&num=1" "${headers[@]}" \
        --buyers "${buyers:?}" --connections 1024 --forwarded-for --win '"code":200' --time-limit 10m --json 2>/dev/null)
    orders=$(shop_sql -e 'SELECT COUNT(*) FROM orders')
    jq -e "$orders == ${stock:?} and .winners == $stock and .refusals.sold_out + .refusals.all_held == $buyers - $stock" \
        <<<"$summary" >/dev/null || die "$label wrote $orders orders for $stock units: $summary"
    record seconds "$(jq .seconds <<<"$summary")"
    record_gate_memory
}

measure_memory() {
    local requests bytes elapsed p99 sent=0
    # The route's limit lets one purchase through.
    "$gate" rehearse "http://127.0.0.1:$port/buy.php?id=1002" --buyers 1 &>/dev/null
    send_load 1 check
    while ((sent < ${visitors:?})); do
        send_load "$seconds"
        sent=$((sent + requests))
    done
    record_gate_memory
}
