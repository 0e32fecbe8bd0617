# shellcheck shell=bash
# Changes to the gate's config, by name. start_gate calls them, and passes on $gate_flags.

append_config() { cat >>"${work:?}/stockgate.toml"; }

# Adds standard input to a section of the config.
extend_section() { sed -i "/^\[$1\]/r /dev/stdin" "$work/stockgate.toml"; }

with_fastcgi_door() { gate_flags+=(--set "listen_fastcgi=unix:$work/fcgi.sock"); }

with_redis() {
    start_redis
    gate_flags+=(--set "redis=unix://$work/redis.sock")
}

# Its peer puts no bound on the stub either.
with_many_slots() { gate_flags+=(--max-in-flight 256); }

# A route's limit comes last, so every request is counted against its address and buyer, and then refused.
with_route_limit() { append_config <<<'limit = "1/60m"'; }

with_cache() { printf '[[route]]\naction = "cache"\npath = "/page.php"\nttl = "60m"\n' | append_config; }

with_queue() { printf '[[sale]]\nname = "tickets"\nadmission = "queue"\nstock = { 3001 = 1 }\n' | append_config; }

# 20,000 join the queue. The places of 200 more go to $work/places, for the load to poll.
fill_queue() {
    local url=http://127.0.0.1:${port:?}/_stockgate/sales/tickets/queue uid
    "${gate:?}" rehearse "$url" --method POST --buyers 20000 --connections 256 --forwarded-for &>/dev/null
    for uid in {1..200}; do
        printf 'next\nurl=%s\nnoproxy=*\ndata=""\ncookie=uid=9000%d\nheader="X-Forwarded-For: 198.18.0.%d"\n' "$url" "$uid" "$uid"
    done | tail -n +2 | curl --silent --parallel --no-progress-meter --config - | jq -er .entrant >"$work/places" ||
        die "could not join the queue"
}
