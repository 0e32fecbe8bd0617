//! A request in curl's words, as a browser's "Copy as cURL" writes them.

use anyhow::Context;
use base64::prelude::{BASE64_STANDARD, Engine};
use clap::{ArgAction, Args};

use crate::admin::explain::Described;
use crate::php::urlencode;

const BOUNDARY: &str = "------------------------stockgate";

#[derive(Args)]
#[command(next_help_heading = "The request, as for curl")]
pub struct Curl {
    /// The URL, or only its path and query. The word `curl` before it is skipped
    #[arg(required_unless_present = "url", num_args = 1, action = ArgAction::Append, value_name = "URL")]
    words: Vec<String>,
    #[arg(long, hide = true)]
    url: Option<String>,
    /// The method
    #[arg(short = 'X', long = "request", value_name = "METHOD")]
    method: Option<String>,
    /// A header
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,
    /// Cookies
    #[arg(short = 'b', long = "cookie", value_name = "NAME=VALUE")]
    cookies: Vec<String>,
    /// The User-Agent [default: curl's]
    #[arg(short = 'A', long = "user-agent")]
    agent: Option<String>,
    /// The Referer
    #[arg(short = 'e', long, value_name = "URL")]
    referer: Option<String>,
    /// Basic credentials
    #[arg(short = 'u', long, value_name = "USER:PASSWORD")]
    user: Option<String>,
    /// A form body, or @FILE
    #[arg(short = 'd', long = "data", alias = "data-ascii", allow_hyphen_values = true)]
    data: Vec<String>,
    /// The same, keeping a file's line breaks
    #[arg(long, allow_hyphen_values = true, value_name = "DATA")]
    data_binary: Vec<String>,
    /// The same, with no meaning to @
    #[arg(long, allow_hyphen_values = true, value_name = "DATA")]
    data_raw: Vec<String>,
    /// A form field, to be encoded
    #[arg(long, value_name = "NAME=VALUE")]
    data_urlencode: Vec<String>,
    /// A JSON body, or @FILE
    #[arg(long)]
    json: Option<String>,
    /// A multipart field
    #[arg(short = 'F', long = "form", value_name = "NAME=VALUE")]
    form: Vec<String>,
    /// Put the data in the query
    #[arg(short = 'G', long)]
    get: bool,
    /// A HEAD request
    #[arg(short = 'I', long)]
    head: bool,
    /// The visitor's address
    #[arg(long, value_name = "ADDRESS")]
    ip: Option<std::net::IpAddr>,
    /// Options that change nothing in the request.
    #[arg(hide = true, action = ArgAction::Count, short = 's', short_aliases = ['S', 'i', 'v', 'k', 'L', 'g', 'f'])]
    #[arg(long = "compressed", aliases = ["silent", "insecure", "location", "globoff", "path-as-is", "verbose"])]
    #[arg(aliases = ["include", "show-error", "fail", "http1.1", "http2"])]
    _ignored: u8,
    #[arg(hide = true, short = 'o', short_aliases = ['w', 'm'], long = "output", aliases = ["write-out", "max-time"])]
    _ignored_with_value: Vec<String>,
}

impl Curl {
    pub fn describe(self) -> anyhow::Result<Described> {
        let urls: Vec<&String> = self.words.iter().filter(|word| *word != "curl").chain(&self.url).collect();
        let [url] = urls[..] else { anyhow::bail!("name one URL, not {urls:?}") };
        let url = url.split('#').next().unwrap_or_default();
        let url = url.strip_prefix("https://").or(url.strip_prefix("http://")).unwrap_or(url);
        let (host, target) = url.split_at(url.find(['/', '?']).unwrap_or(url.len()));
        let mut target = if target.starts_with('/') { target.to_owned() } else { format!("/{target}") };

        let (mut body, mut content_type) = self.body()?;
        if self.get && content_type.take().is_some() {
            target.push(if target.contains('?') { '&' } else { '?' });
            target.push_str(&String::from_utf8_lossy(&std::mem::take(&mut body)));
        }
        let usual = if self.head {
            "HEAD"
        } else if content_type.is_some() {
            "POST"
        } else {
            "GET"
        };

        let split = |header: &String| {
            // `NAME;` is curl's way to send an empty header.
            let parts = header.split_once(':').or_else(|| Some((header.strip_suffix(';')?, "")));
            let (name, value) = parts.with_context(|| format!("write the header {header:?} as NAME: VALUE"))?;
            anyhow::Ok((name.trim().to_lowercase(), value.trim().to_owned()))
        };
        let mut headers = self.headers.iter().map(split).collect::<anyhow::Result<Vec<_>>>()?;
        let defaults = [
            ("host", (!host.is_empty()).then(|| host.to_owned())),
            ("user-agent", Some(self.agent.unwrap_or_else(|| "curl/8".into()))),
            ("content-type", content_type),
            ("referer", self.referer),
            ("authorization", self.user.map(|user| format!("Basic {}", BASE64_STANDARD.encode(user)))),
        ];
        for (name, value) in defaults {
            let is_given = headers.iter().any(|(given, _)| given == name);
            headers.extend(value.filter(|_| !is_given).map(|value| (name.to_owned(), value)));
        }
        headers.extend(self.cookies.into_iter().map(|cookie| ("cookie".to_owned(), cookie)));
        let method = self.method.unwrap_or_else(|| usual.into());
        Ok(Described { method, target, headers, body_base64: BASE64_STANDARD.encode(body), client: self.ip })
    }

    fn body(&self) -> anyhow::Result<(Vec<u8>, Option<String>)> {
        if let Some(json) = &self.json {
            return Ok((inline_or_file(json)?, Some("application/json".into())));
        }
        if !self.form.is_empty() {
            let mut body = Vec::new();
            for field in &self.form {
                let (name, value) = field.split_once('=').with_context(|| format!("write {field:?} as NAME=VALUE"))?;
                let file = if value.starts_with('@') { "; filename=\"upload\"" } else { "" };
                let head = format!("--{BOUNDARY}\r\nContent-Disposition: form-data; name=\"{name}\"{file}\r\n\r\n");
                body.extend([head.as_bytes(), &inline_or_file(value)?, b"\r\n"].concat());
            }
            body.extend(format!("--{BOUNDARY}--\r\n").bytes());
            return Ok((body, Some(format!("multipart/form-data; boundary={BOUNDARY}"))));
        }
        let binary = self.data_binary.iter().map(|data| inline_or_file(data));
        let mut pieces =
            self.data.iter().map(|data| form_data(data)).chain(binary).collect::<anyhow::Result<Vec<_>>>()?;
        pieces.extend(self.data_raw.iter().map(|data| data.clone().into_bytes()));
        pieces.extend(self.data_urlencode.iter().map(|data| match data.split_once('=') {
            Some((name, value)) => format!("{name}={}", urlencode(value)).into_bytes(),
            None => urlencode(data).into_bytes(),
        }));
        Ok((pieces.join(&b'&'), (!pieces.is_empty()).then(|| "application/x-www-form-urlencoded".into())))
    }
}

/// `-d @FILE` drops the file's line breaks.
fn form_data(text: &str) -> anyhow::Result<Vec<u8>> {
    let mut data = inline_or_file(text)?;
    data.retain(|byte| !(text.starts_with('@') && b"\r\n".contains(byte)));
    Ok(data)
}

fn inline_or_file(text: &str) -> anyhow::Result<Vec<u8>> {
    match text.strip_prefix('@') {
        Some(path) => std::fs::read(path).with_context(|| format!("cannot read {path}")),
        None => Ok(text.into()),
    }
}
