# shellcheck shell=bash
# Runs servers on loopback, in a temporary folder, for as long as the script lives. Needs setup.sh.

server_pids=()
declare -A ports_given=()

# Sets $work to a folder that goes away with the servers, however the script ends.
open_workspace() {
    work=$(mktemp -d -t stockgate.XXXXXX)
    trap 'trap "" INT TERM; stop_servers; rm -rf "$work"' EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
}

# pick_port VARIABLE: a free port, below the range that the kernel gives to clients.
pick_port() {
    local candidate
    while :; do
        candidate=$((20000 + RANDOM % 12000))
        [[ ${ports_given[$candidate]:-} ]] || is_listening "$candidate" || break
    done
    ports_given[$candidate]=yes
    printf -v "$1" %d "$candidate"
}

# is_listening PORT|SOCKET
is_listening() {
    if [[ $1 == /* ]]; then
        [[ -S $1 ]]
    else
        grep -qsE ":$(printf %04X "$1") 0+:0000 0A" /proc/net/tcp /proc/net/tcp6
    fi
}

# start_server NAME PORT|SOCKET COMMAND...: returns once it listens, and shows its log if it never does.
start_server() {
    local name=$1 address=$2 deadline=$((SECONDS + 60))
    shift 2
    # In a session of its own, so that Ctrl-C reaches only this script, which stops the servers in order.
    setsid "$@" </dev/null &>"$work/$name.log" &
    server_pids+=($!)
    until is_listening "$address"; do
        if ! kill -0 "${server_pids[-1]}" 2>/dev/null || ((SECONDS > deadline)); then
            tail -n 30 "$work/$name.log" >&2
            die "$name did not start"
        fi
        sleep 0.05
    done
}

stop_last_server() {
    kill "${server_pids[-1]}" 2>/dev/null || true
    wait "${server_pids[-1]}" 2>/dev/null || true
    unset 'server_pids[-1]'
}

# In reverse order, since each may depend on those before it.
stop_servers() {
    while ((${#server_pids[@]})); do stop_last_server; done
}

# start_nginx PORT MAIN HTTP: one worker, with the given directives in the main and http blocks.
start_nginx() {
    local user=
    # Only its owner can read the workspace.
    ((EUID != 0)) || user='user root;'
    cat >"$work/nginx.conf" <<EOF
$2
$user
daemon off;
pid nginx.pid;
error_log stderr;
pcre_jit on;
worker_rlimit_nofile 4096;
events { worker_connections 4096; }
http {
    access_log off;
    server_tokens off;
    keepalive_requests 1000000;
    types { text/css css; text/javascript js; }
    client_body_temp_path nginx-body;
    fastcgi_temp_path nginx-fastcgi;
    proxy_temp_path nginx-proxy;
    scgi_temp_path nginx-scgi;
    uwsgi_temp_path nginx-uwsgi;

    # The load generator plays many visitors, and gives each one's address in this header.
    set_real_ip_from 127.0.0.1;
    real_ip_header X-Forwarded-For;
$3
}
EOF
    start_server nginx "$1" nginx -p "$work/" -c nginx.conf
}
