# shellcheck shell=bash
# The gate alone, with nothing in front of it.

pick_port admin_port
sed "s|@WORK@|$work|" benches/servers/stockgate/stockgate.toml >"${work:?}/stockgate.toml"
STOCKGATE_LISTEN=127.0.0.1:${port:?} STOCKGATE_ADMIN=127.0.0.1:${admin_port:?} \
    start_server stockgate "$port" "${gate:?}" run -c "$work/stockgate.toml"
