# shellcheck shell=bash
# Nginx sends the gate's answer to everyone, deciding nothing.

start_nginx "${port:?}" '' "
    server {
        listen 127.0.0.1:$port;
        location = /buy.php {
            types { }
            default_type application/problem+json;
            add_header Stockgate-Refusal sold_out always;
            add_header Cache-Control no-store always;
            return 409 '${sold_out:?}';
        }
    }"
