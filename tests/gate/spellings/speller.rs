//! Spells a purchase from a seed. Most choices are plain, so that each oddity is also tried on its own.

use crate::harness::{Request, post};

pub struct Speller(fastrand::Rng);

type Field = (String, String);

impl Speller {
    pub fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }

    pub fn purchase(&mut self) -> Request {
        let script = self.any(&["buy", "buy", "index", "basket", "api"]);
        let mut places: [Vec<Field>; 3] = Default::default();
        let usual_place = self.0.usize(..2);
        for field in self.fields(script) {
            let place = if self.sometimes() { self.0.usize(..3) } else { usual_place };
            places[place].push(field);
        }
        let [query, body, cookies] = places;

        let mut request = post(format!("{}?{}", self.path(script), self.urlencoded(&query)));
        for (name, value) in cookies {
            request = request.cookie(&escape(&name, "_[]. "), escape(&value, ""));
        }
        let request = match self.0.u8(..5) {
            _ if script == "api" => self.json(request, script),
            0 => self.json(request, script),
            1 | 2 => self.multipart(request, &body),
            _ => self.form(request, &body),
        };
        let request = if self.sometimes() { request.chunked(self.0.usize(1..64)) } else { request };
        request.method(self.mostly("POST", &["GET", "PUT", "PATCH", "DELETE", "OPTIONS", "post"]))
    }

    fn path(&mut self, script: &str) -> String {
        let before = self.mostly("/", &["//", "/./", "/x/../", "/x%2f..%2f", "/%2e/", "/%2F", "/x//../", "/x.php/../"]);
        let dot = self.mostly(".", &["%2e", "%2E", "%252e"]);
        let after = self.mostly("", &["/", "/x", "/x.php", "/.", "/x/..", "%2Fx", ";x", "%00", "%20", "%3F", "/a.css"]);
        match script {
            "index" if self.0.bool() => self.any(&["/", "/any/page", "/missing.php", "//"]).into(),
            _ => format!("{before}{script}{dot}php{after}"),
        }
    }

    fn fields(&mut self, script: &str) -> Vec<Field> {
        let mut fields = Vec::new();
        for line in 0..self.any(&[1, 1, 2]) {
            let (item, quantity) = if script == "basket" {
                let key = self.mostly(["0", "1"][line], &["", "0", "00", "a", " ", "-1", " 0", "9223372036854775807"]);
                let quantity_key = self.mostly(key, &["", "0", "1", "00"]);
                (format!("my_cart[{key}][id]"), format!("my_cart[{quantity_key}][num]"))
            } else {
                ("item_id".into(), "item_num".into())
            };
            fields.push((self.name(&item), self.item().into()));
            if self.0.bool() {
                fields.push((self.name(&quantity), self.quantity().into()));
            }
        }
        if script == "index" {
            fields.push((self.name("go_to"), "order/create".into()));
            if self.sometimes() {
                fields.push((self.name("go_to"), "home".into()));
            }
        }
        self.0.shuffle(&mut fields);
        if self.0.u8(..40) == 0 {
            // PHP stops reading at about this many fields.
            let (at, count) = (self.0.usize(..=fields.len()), self.0.usize(997..1003));
            fields.splice(at..at, std::iter::repeat_n(("x".into(), String::new()), count));
        }
        fields
    }

    fn name(&mut self, plain: &str) -> String {
        let too_deep = "[a]".repeat(65);
        let before = self.mostly("", &[" ", "  ", "\t", "\0", "["]);
        let joint = self.mostly("_", &[".", " ", "[", "-"]);
        let after = self.mostly("", &["\0x", "[]", "[0]", "[a][b]", "[", "]", " ", "x", &too_deep]);
        format!("{before}{}{after}", plain.replace('_', joint))
    }

    fn item(&mut self) -> &'static str {
        let plain = self.any(&["1001", "1001", "1002", "77"]);
        let odd = [
            "01001", "+1001", " 1001", "1001 ", "\n1001", "1001x", "1001\0", "1001.0", "1000.6", "1.001e3", "10020e-1",
            "", "0x3e9",
        ];
        self.mostly(plain, &odd)
    }

    fn quantity(&mut self) -> &'static str {
        let plain = self.any(&["1", "2", "3"]);
        self.mostly(plain, &["0", "-2", "02", "+3", " 4", "1e1", "2.9", "5x", "", "4294967297", "18446744073709551617"])
    }

    fn urlencoded(&mut self, fields: &[Field]) -> String {
        let mut text = String::new();
        for (name, value) in fields {
            let name = escape(name, self.any(&["_.-[]", "_.-[]", ""])).replace("%20", self.any(&["+", "%20"]));
            let (equals, joint) = match value.is_empty() {
                true => ("=", "&"),
                false => (self.rarely("=", &["==", "%3D"]), self.rarely("&", &["&&", ";", "&=&", "#", "?", "&%&"])),
            };
            text.extend([&name, equals, &escape(value, ".-"), joint]);
        }
        text.trim_end_matches('&').into()
    }

    fn form(&mut self, request: Request, fields: &[Field]) -> Request {
        let plain = "application/x-www-form-urlencoded";
        let kind = self.mostly(plain, &["Application/X-WWW-Form-Urlencoded", "text/plain"]);
        let after = self.mostly("", &["; charset=utf-16", ",application/json", " json", "\t;", ";boundary=b"]);
        let body = self.urlencoded(fields).replace("%00", self.any(&["%00", "\0"])) + self.rarely("", &["\n", "\r\n"]);
        request.body(body).header("Content-Type", format!("{kind}{after}"))
    }

    fn multipart(&mut self, request: Request, fields: &[Field]) -> Request {
        let parameters = self.mostly(
            "; boundary=b",
            &[
                "; boundary=\"b\"",
                ";BOUNDARY=b",
                "; xboundary=b; boundary=c",
                "; BOUNDARY=c; boundary=b",
                "; boundary=b,c",
                ", boundary=b",
                "; boundary =b",
            ],
        );
        let newline = self.rarely("\r\n", &["\n"]);
        let mut body = self.rarely("", &["preamble\r\n", "--b--\r\n", "--c--\r\n"]).to_owned();
        for (name, value) in fields {
            let plain = r#"Content-Disposition: form-data; name="NAME""#;
            let odd = [
                "Content-Disposition: form-data; name=NAME",
                "content-disposition:x;NAME='NAME'",
                r#"Content-Disposition: form-data; name="note"; name="NAME""#,
                r#"Content-Disposition: form-data; name="NAME"; name="note""#,
                r#"Content-Disposition: form-data; name="NAME"; x='; filename="a""#,
                r#"Content-Disposition: form-data; name="NAME"; filename="""#,
                r#"Content-Disposition: form-data; name="NAME"; filename*=utf-8''a"#,
                r#"Content-Disposition: form-data; name="NAME"; x="\"; filename=\"a""#,
                "Content-Disposition: form-data;\r\n name=\"NAME\"",
                "Content-Disposition: form-data; name=\"NAME\"\r\nContent-Disposition: form-data; name=\"note\"",
                "Content-Disposition: form-data; name=\"NAME\"\r\nContent-Transfer-Encoding: base64",
            ];
            let head = if name == "x" { plain } else { self.mostly(plain, &odd) };
            let head = head.replace("NAME=", "Name=").replace("NAME", name);
            let tail = if name == "x" { "" } else { self.rarely("", &["\r\n--bx", "\r\n--b--", "\n--b"]) };
            body += &format!("--b{newline}{head}{newline}{newline}{value}{tail}{newline}");
        }
        body += self.rarely("--b--\r\n", &["", "--b", "--b--"]);
        request.body(body).header("Content-Type", format!("multipart/form-data{parameters}"))
    }

    fn json(&mut self, request: Request, script: &str) -> Request {
        let mut body = if matches!(script, "basket" | "api") {
            let lines: Vec<_> = (0..self.0.u8(1..3)).map(|_| self.json_line("id", "num")).collect();
            let key = self.any(&["0", "1", "00"]);
            let cart = match self.sometimes() {
                true => format!(r#"{{"0":{}}}"#, lines.join(&format!(r#","{key}":"#))),
                false => format!("[{}]", lines.join(",")),
            };
            let decoy = self.mostly("", &[r#""my_cart":[{"id":77}],"#, r#""my_cart":null,"#]);
            format!(r#"{{{decoy}"{}":{cart}}}"#, self.mostly("my_cart", &[r"my\u005fcart", "my.cart"]))
        } else {
            self.json_line("item_id", "item_num")
        };
        body.insert_str(0, self.rarely("", &[" \n", "\u{feff}"]));
        body += self.rarely("", &["\n", "x", "\0"]);
        let odd = [
            "APPLICATION/JSON",
            "application/vnd.api+json",
            "text/json",
            "text/plain",
            "application/x-www-form-urlencoded",
        ];
        request.body(body).header("Content-Type", self.mostly("application/json", &odd))
    }

    fn json_line(&mut self, item_key: &str, quantity_key: &str) -> String {
        let mut members = Vec::new();
        for _ in 0..self.mostly(1, &[2]) {
            let key = item_key.replace('d', self.mostly("d", &[r"\u0064"]));
            let (item, quantity) = (self.item(), self.quantity());
            let item = self.json_value(item, &["1001.0", "1.001e3", "1001.4", "[1001]", r#""\u0031001""#, "true"]);
            members.push(format!(r#""{key}":{item}"#));
            if self.0.bool() {
                let quantity = self.json_value(quantity, &["2.0", "1e1", "-1", "[3]", "null", "true"]);
                members.push(format!(r#""{quantity_key}":{quantity}"#));
            }
        }
        format!("{{{}}}", members.join(","))
    }

    fn json_value(&mut self, text: &str, odd: &[&str]) -> String {
        let plain = match text.parse::<u32>() {
            Ok(number) if self.0.bool() => number.to_string(),
            _ => serde_json::to_string(text).unwrap(),
        };
        self.mostly(plain.as_str(), odd).into()
    }

    fn sometimes(&mut self) -> bool {
        self.0.u8(..8) == 0
    }

    fn any<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    fn mostly<T: Copy>(&mut self, plain: T, odd: &[T]) -> T {
        if self.sometimes() { self.any(odd) } else { plain }
    }

    fn rarely<T: Copy>(&mut self, plain: T, odd: &[T]) -> T {
        if self.0.bool() { self.mostly(plain, odd) } else { plain }
    }
}

/// Percent-encodes all but letters, digits and the bytes to keep.
fn escape(text: &str, keep: &str) -> String {
    let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || keep.as_bytes().contains(&byte);
    text.bytes().map(|byte| if is_kept(byte) { char::from(byte).into() } else { format!("%{byte:02X}") }).collect()
}
