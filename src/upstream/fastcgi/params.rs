//! A request's CGI variables: Nginx's own if it came by FastCGI, or else those of its stock `fastcgi.conf`. Client
//! input becomes only `HTTP_*`.

use std::io;

use bytes::BytesMut;
use compact_str::ToCompactString;
use http::header;

use super::REQUEST_ID;
use super::record::ParamsWriter;
use crate::config;
use crate::php::{Head, is_cgi_header_name};
use crate::upstream::script::Script;
use crate::upstream::{Inflow, Outgoing};

/// FPM lets a later value replace an earlier one.
pub fn put(out: &mut BytesMut, request: &Outgoing, settings: &config::Upstream) -> io::Result<()> {
    let Outgoing { head, body, script } = request;
    let mut params = ParamsWriter::new(out, REQUEST_ID);
    match &head.cgi {
        Some(cgi) => {
            let is_kept = |name: &[u8]| script.is_none() || !matches!(name, b"PATH_INFO" | b"PATH_TRANSLATED");
            cgi.params.iter().filter(|(name, _)| is_kept(name)).for_each(|(name, value)| params.put(name, value));
        }
        None => put_server(&mut params, head),
    }
    if head.cgi.as_ref().is_none_or(|cgi| cgi.is_rewritten) {
        put_request(&mut params, head, body);
    }
    if let Some(script) = script {
        put_script(&mut params, script);
    }
    put_headers(&mut params, head);
    settings.params.iter().for_each(|(name, value)| params.put(name, value));
    params.finish()
}

fn put_script(params: &mut ParamsWriter, script: &Script) {
    params.put("SCRIPT_FILENAME", &script.file);
    params.put("SCRIPT_NAME", &script.name);
    params.put("DOCUMENT_URI", [&script.name[..], &script.path_info].concat());
    params.put("DOCUMENT_ROOT", &script.file[..script.file.len().saturating_sub(script.name.len())]);
    if !script.path_info.is_empty() {
        params.put("PATH_INFO", &script.path_info);
    }
}

fn put_request(params: &mut ParamsWriter, head: &Head, body: &Inflow) {
    params.put("REQUEST_METHOD", head.method.as_str());
    params.put("REQUEST_URI", head.target.to_vec());
    params.put("QUERY_STRING", head.target.query().unwrap_or_default());
    params.put("CONTENT_TYPE", head.header(&header::CONTENT_TYPE));
    let length = body.length().filter(|length| *length > 0 || head.headers.contains_key(header::CONTENT_LENGTH));
    params.put("CONTENT_LENGTH", length.map(|length| length.to_compact_string()).unwrap_or_default());
}

fn put_server(params: &mut ParamsWriter, head: &Head) {
    let host = http::uri::Authority::try_from(head.header(&header::HOST)).ok();
    let port = host.as_ref().and_then(|host| host.port_u16()).unwrap_or(if head.https { 443 } else { 80 });
    params.put("SERVER_NAME", host.as_ref().map_or("", |host| host.host()));
    params.put("SERVER_PORT", port.to_compact_string());
    params.put("SERVER_ADDR", "127.0.0.1");
    params.put("SERVER_PROTOCOL", "HTTP/1.1");
    // WordPress looks for "nginx" here before it allows pretty links.
    params.put("SERVER_SOFTWARE", "nginx (stockgate)");
    params.put("GATEWAY_INTERFACE", "CGI/1.1");
    params.put("REDIRECT_STATUS", "200");
    params.put("REMOTE_ADDR", head.client.to_compact_string());
    params.put("REMOTE_PORT", "0");
    params.put("REQUEST_SCHEME", if head.https { "https" } else { "http" });
    if head.https {
        params.put("HTTPS", "on");
    }
}

fn put_headers(params: &mut ParamsWriter, head: &Head) {
    let (mut variable, mut joined) = (Vec::with_capacity(64), Vec::with_capacity(512));
    for name in head.headers.keys().filter(|name| is_cgi_header_name(name)) {
        variable.clear();
        variable.extend_from_slice(b"HTTP_");
        variable.extend(name.as_str().bytes().map(|byte| if byte == b'-' { b'_' } else { byte.to_ascii_uppercase() }));
        joined.clear();
        for (index, value) in head.headers.get_all(name).iter().enumerate() {
            joined.extend_from_slice(if index == 0 { b"" } else { b", " });
            joined.extend_from_slice(value.as_bytes());
        }
        params.put(&variable, &joined);
    }
}
