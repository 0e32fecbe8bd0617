# shellcheck shell=bash
# HAProxy with a deny list, an agent filter, a limit per address in a stick table, and a list of items that are gone.

cat >"${work:?}/haproxy.cfg" <<END
global
    nbthread 1
    maxconn 2048

frontend gate
    mode http
    bind 127.0.0.1:${port:?}
    timeout client 60s
    stick-table type ip size 1m expire 10s store http_req_rate(2s)

    http-request set-src req.hdr_ip(X-Forwarded-For)
    http-request deny if { src ${denied_networks:?} }
    http-request return status 404 unless { path /buy.php }
    http-request deny if { req.fhdr(User-Agent) -i -m reg python|scrapy|wget|go-http-client|libwww-perl|node-fetch }
    http-request track-sc0 src
    http-request deny deny_status 429 if { sc_http_req_rate(0) gt 20 }
    http-request return status 409 content-type application/problem+json string '${sold_out:?}' \
hdr Stockgate-Refusal sold_out hdr Cache-Control no-store if { url_param(id) -m str 1001 }
END
start_server haproxy "$port" haproxy -db -f "$work/haproxy.cfg"
