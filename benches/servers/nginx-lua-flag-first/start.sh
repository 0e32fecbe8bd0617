# shellcheck shell=bash
# The Lua gate in stockgate's own order: once an item is gone, its requests skip the rate limits.

source benches/servers/nginx-lua/start.sh flag_first
