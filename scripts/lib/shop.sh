# shellcheck shell=bash
# Runs the example shop on MariaDB and PHP-FPM. Needs servers.sh and its workspace.

shop_workers=16

# start_shop [counted]: sets $shop_root and $fpm_socket. Counting requests costs PHP a log line for each.
start_shop() {
    shop_root=${work:?}/shop
    cp -r examples/shop "$shop_root"
    start_database
    start_php "${1:-}"
}

start_database() {
    local options=(--no-defaults --datadir="$work/db" --innodb-log-file-size=8M)
    ((EUID != 0)) || options+=(--user=root)
    if ! mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal &>"$work/db-install.log"; then
        tail -n 30 "$work/db-install.log" >&2
        die "could not create the shop's database"
    fi
    start_server mariadb "$work/db.sock" \
        mariadbd "${options[@]}" --skip-networking --socket="$work/db.sock" --pid-file="$work/db.pid"
    shop_sql --database=mysql -e 'CREATE DATABASE shop'
}

start_php() {
    fpm_socket=$work/fpm.sock
    cat >"$work/fpm.conf" <<EOF
[global]
error_log = $work/php-fpm.log

[shop]
listen = $fpm_socket
listen.backlog = 4096
pm = static
pm.max_children = $shop_workers
${1:+access.log = $work/php-requests.log}
access.format = %r
php_admin_value[opcache.validate_timestamps] = 0
php_admin_value[opcache.file_update_protection] = 0
php_admin_value[redis.pconnect.echo_check_liveness] = 0
php_admin_value[session.save_path] = $work
env[SHOP_DSN] = "mysql:unix_socket=$work/db.sock;dbname=shop"
env[SHOP_DB_USER] = root
EOF
    start_server php-fpm "$fpm_socket" "$(find_php_fpm)" --nodaemonize --allow-to-run-as-root -y "$work/fpm.conf"
}

shop_sql() {
    mariadb --no-defaults --socket="$work/db.sock" --user=root --skip-column-names --database=shop "$@"
}

# Full stock, no orders and no requests counted.
reset_shop() {
    shop_sql <examples/shop/schema.sql
    : >"$work/php-requests.log"
}

count_php_requests() {
    wc -l <"$work/php-requests.log"
}
