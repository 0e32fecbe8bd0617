# shellcheck shell=bash
# A loop that parses nothing, and sends what the gate would.

start_floor "${port:?}" '409 Conflict' "${sold_out:?}" \
    'Content-Type: application/problem+json' 'Stockgate-Refusal: sold_out' 'Cache-Control: no-store'
