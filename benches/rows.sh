# shellcheck shell=bash
# The table: who is compared with whom, and the targets. Each row_NAME is a row that scripts/bench can be asked for.
#
#   contender LABEL SHAPE SERVER [ARGUMENT...]    SHAPE is in load/shapes.lua, and SERVER is a folder in servers/
#   ratio METRIC LABEL LABEL [at_most|at_least N]

row_loser() {
    contender 'stockgate' loser stockgate
    contender 'a loop that parses nothing' loser floor
    contender 'Nginx + Lua' loser nginx-lua limits_first
    contender 'Nginx + Lua, stock flag first' loser nginx-lua flag_first
    contender 'HAProxy' loser haproxy
    compare 'A loser, the gate alone' measure_cost
    ratio cpu_us 'stockgate' 'a loop that parses nothing' at_most 1.25
    ratio cpu_us 'Nginx + Lua' 'stockgate' at_least 2
    ratio cpu_us 'Nginx + Lua, stock flag first' 'stockgate' at_least 2
    ratio cpu_us 'HAProxy' 'stockgate' at_least 1.25
}

row_nginx() {
    local door
    contender 'Nginx + stockgate, HTTP' loser nginx-gate http
    shop=php contender 'Nginx + stockgate, FastCGI' loser nginx-gate fastcgi
    contender 'Nginx + Lua + Redis' loser nginx-lua-redis
    shop=php contender 'Nginx + PHP + Redis' loser nginx-php redis
    compare 'A loser, through Nginx' measure_cost
    for door in HTTP FastCGI; do
        ratio cpu_us 'Nginx + Lua + Redis' "Nginx + stockgate, $door" at_least 2
        ratio cpu_us 'Nginx + PHP + Redis' "Nginx + stockgate, $door" at_least 10
    done
}

row_edge() {
    contender 'stockgate edge file, HTTP' loser nginx-gate http edge
    shop=php contender 'stockgate edge file, FastCGI' loser nginx-gate fastcgi edge
    contender 'Nginx return' loser nginx-return
    compare 'A loser, with the edge file' measure_cost
    ratio cpu_us 'stockgate edge file, HTTP' 'Nginx return' at_most 1.25
    ratio cpu_us 'stockgate edge file, FastCGI' 'Nginx return' at_most 1.25
}

row_winner() {
    contender 'stockgate, file' winner stockgate many_slots
    contender 'stockgate, Redis' winner stockgate many_slots redis
    contender 'Nginx + stockgate, file' winner nginx-gate http many_slots
    contender 'Nginx + Lua + Redis' winner nginx-lua-redis
    compare 'A winner: reserve, forward and settle' measure_cost
    ratio per_second 'stockgate, file' 'Nginx + Lua + Redis' at_least 2
    ratio per_second 'stockgate, Redis' 'Nginx + Lua + Redis' at_least 2
    ratio per_second 'Nginx + stockgate, file' 'Nginx + Lua + Redis'
}

row_page() {
    shop=php contender 'Nginx + stockgate, HTTP' page nginx-gate http
    shop=php contender 'Nginx + stockgate, FastCGI' page nginx-gate fastcgi
    shop=php contender 'Nginx straight to FPM' page nginx-php
    compare 'An ordinary page of two bytes' measure_cost
    ratio per_second 'Nginx + stockgate, HTTP' 'Nginx straight to FPM' at_least 0.85
    ratio per_second 'Nginx + stockgate, FastCGI' 'Nginx straight to FPM' at_least 0.85
}

row_reads() {
    local label
    contender 'loser' loser stockgate
    shop=php contender 'cached page' page stockgate cache
    contender 'sale state' state stockgate
    contender 'queue poll' poll stockgate queue
    compare 'What the gate answers from memory' measure_cost
    for label in 'cached page' 'sale state' 'queue poll'; do ratio cpu_us "$label" loser at_most 1.5; done
}

row_drop() {
    shop=example contender 'Nginx + stockgate' loser nginx-gate fastcgi
    shop=example contender 'Nginx + stockgate, edge file' loser nginx-gate fastcgi edge
    shop=example contender 'stockgate' loser stockgate
    shop=example contender 'Nginx + PHP + Redis' loser nginx-php redis
    runs=${drops:?} stock=1000 compare "A whole drop: 1000 units, ${buyers:?} buyers" measure_drop
    ratio seconds 'Nginx + PHP + Redis' 'Nginx + stockgate' at_least 10
    ratio seconds 'Nginx + PHP + Redis' 'Nginx + stockgate, edge file' at_least 10
    ratio seconds 'Nginx + PHP + Redis' 'stockgate'
    bound gate_mb 'Nginx + stockgate' at_most 30
}

row_latency() {
    shop=php contender 'idle' loser stockgate
    shop=php contender 'under losers' loser stockgate
    compare "Winners and pages, while losers take 80% of the gate's capacity" measure_latency
    ratio winner_p99_ms 'under losers' idle at_most 2
    ratio page_p99_ms 'under losers' idle at_most 2
    # The two ratios count only if wrk kept up.
    bound losers_percent 'under losers' at_least 75
}

row_memory() {
    contender 'stockgate' limited stockgate route_limit
    runs=1 compare "Memory after ${visitors:?} distinct uids and addresses" measure_memory
    bound gate_mb stockgate at_most 128
}
