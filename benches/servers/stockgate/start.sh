# shellcheck shell=bash
# The gate alone, with nothing in front of it. Arguments name variants.

start_gate "${port:?}" "$@"
[[ $* != *queue* ]] || fill_queue
