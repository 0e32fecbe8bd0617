# shellcheck shell=bash
# Nginx straight to PHP-FPM. With the argument `redis`, stock.php runs in place of buy.php.

start_backend
stock_in_redis=
if [[ ${1:-} == redis ]]; then
    start_stock_redis
    stock_in_redis="
            fastcgi_param SCRIPT_FILENAME $PWD/benches/servers/nginx-php/stock.php;
            fastcgi_param REDIS_SOCKET ${work:?}/redis.sock;
            fastcgi_param RESERVE_SHA ${reserve_sha:?};"
fi
start_nginx "${port:?}" '' "
    server {
        listen 127.0.0.1:$port;
$(php_location "unix:${fpm_socket:?}" "$stock_in_redis")
    }"
