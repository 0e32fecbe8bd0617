//! A real Nginx: in front of gates with the shipped config, or in front of shops.

use std::fs;
use std::path::{Path, PathBuf};

use super::process::{Folder, Process, is_root, program};
use super::{Endpoint, Gate, Port, Server, Shop, wait_until};

const EDGE_FILE: &str = "stockgate-edge.conf";
const SHOW_UPSTREAM: &str = "add_header X-Upstream $upstream_addr always;";

pub struct Nginx {
    process: Option<Process>,
    port: Port,
    folder: Folder,
}

impl Nginx {
    /// Runs the files under `nginx/`. A request's X-Forwarded-For stands for the address that it came from.
    pub fn before(gate: &Gate) -> Self {
        Self::before_all(&[gate], "")
    }

    /// The same for several gates, with more lines for the server block.
    pub fn before_all(gates: &[&Gate], server_block: &str) -> Self {
        Self::before_edited(gates, server_block, |text| text)
    }

    /// The same again, with the text of each shipped file changed as an operator might.
    pub fn before_edited(gates: &[&Gate], server_block: &str, edit: impl Fn(String) -> String) -> Self {
        let folder = Folder::new();
        let addresses: Vec<_> = gates.iter().map(|gate| gate.endpoint().to_string()).collect();
        for file in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("nginx")).unwrap().flatten() {
            let text = fs::read_to_string(file.path()).unwrap().replace("127.0.0.1:8080", &addresses.join("; server "));
            folder.write(file.file_name().to_str().unwrap(), edit(text));
        }
        let real_ip = "set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;";
        let server_block = format!("{real_ip} {server_block} include stockgate-server.conf;");
        Self::start(folder, "include stockgate-http.conf;", &server_block)
    }

    /// With the edge file switched on. A reply that the edge did not make has an X-Upstream header.
    pub fn with_edge(gate: &Gate) -> Self {
        Self::with_edge_and(gate, "")
    }

    /// The same with more lines for the gate's locations.
    pub fn with_edge_and(gate: &Gate, lines: &str) -> Self {
        Self::before_edited(&[gate], SHOW_UPSTREAM, |text| {
            text.replace("# include stockgate-edge", &format!("{lines} include stockgate-edge"))
        })
    }

    /// The same before a gate's FastCGI door.
    pub fn with_edge_by_fastcgi(door: &Port, shop: &Shop) -> Self {
        let folder = Folder::new();
        folder.write(EDGE_FILE, include_str!("../../../nginx/stockgate-edge.conf"));
        let location = php_location(&door.to_string(), shop, &format!("include {EDGE_FILE}; {SHOW_UPSTREAM}"));
        Self::start(folder, "", &location)
    }

    pub fn port(&self) -> &Port {
        &self.port
    }

    /// An HTTP shop with no gate in it. Buyers are spread over the weighted servers by Nginx's own ring.
    pub fn serving(shops: &[(&Shop, u32)]) -> Self {
        let server = |(shop, weight): &(&Shop, u32)| format!("server {} weight={weight};", shop.fastcgi());
        let servers: String = shops.iter().map(server).collect();
        let location = php_location("php", shops[0].0, "");
        Self::start(Folder::new(), &format!("upstream php {{ hash $cookie_uid consistent; {servers} }}"), &location)
    }

    /// A shop's own Nginx, with rewrites and params of its own, whose `fastcgi_pass` now names the gate.
    pub fn passing_fastcgi(gate: &Endpoint, shop: &Shop, keeps_connections: bool) -> Self {
        let server_block = format!(
            r"set_real_ip_from 127.0.0.1; real_ip_header X-Forwarded-For;
            rewrite ^/flash/(\d+)$ /buy.php?id=$1 last;
            rewrite ^/about/(\w+)$ /echo.php?page=$1 last;
            location / {{ rewrite ^ /index.php last; }}
            location = /tiny {{ client_max_body_size 10; error_page 413 /echo.php; }}
            include stockgate-lobby.conf;
            location ~ \.php(/|$) {{
                root {};
                fastcgi_pass gate;
                fastcgi_keep_conn {};
                fastcgi_next_upstream off;
                fastcgi_split_path_info ^(.+?\.php)(/.*)$;
                fastcgi_param SCRIPT_FILENAME $document_root$fastcgi_script_name;
                fastcgi_param SCRIPT_NAME $fastcgi_script_name;
                fastcgi_param PATH_INFO $fastcgi_path_info;
                fastcgi_param DOCUMENT_ROOT $document_root;
                fastcgi_param REQUEST_METHOD $request_method;
                fastcgi_param REQUEST_URI $request_uri;
                fastcgi_param QUERY_STRING $query_string;
                fastcgi_param CONTENT_TYPE $content_type;
                fastcgi_param CONTENT_LENGTH $content_length;
                fastcgi_param REMOTE_ADDR $remote_addr;
                fastcgi_param SHOP_EDITION deluxe;
            }}",
            shop.root().display(),
            if keeps_connections { "on" } else { "off" },
        );
        let (folder, lobby) = (Folder::new(), include_str!("../../../nginx/stockgate-lobby.conf"));
        folder.write("stockgate-lobby.conf", lobby.replace("unix:/run/stockgate/fcgi.sock", "gate"));
        folder.write("fastcgi_params", fs::read("/etc/nginx/fastcgi_params").unwrap());
        Self::start(folder, &format!("upstream gate {{ server {gate} max_fails=0; keepalive 16; }}"), &server_block)
    }

    /// Puts a static file in the document root.
    pub fn publish(&self, name: &str, contents: &str) {
        self.folder.write(&format!("html/{name}"), contents);
    }

    /// `kill -9`, of the workers too.
    pub fn kill(&mut self) {
        self.process = None;
        wait_until("the workers to exit", || self.endpoint().try_connect().is_err());
        fs::remove_file(self.path("nginx.pid")).unwrap();
    }

    pub fn resume(&mut self) {
        let mut command = program("nginx");
        command.arg("-p").arg(self.folder.path()).arg("-c").arg(self.path("nginx.conf"));
        let process = self.process.insert(Process::spawn(&mut command, self.folder.join("nginx.log")));
        process.wait_until_listening(&self.port.endpoint());
        // It listens before it handles signals, and writes this file after.
        wait_until("Nginx's pid file", || self.path("nginx.pid").exists());
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running Nginx")
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    fn start(folder: Folder, http_block: &str, server_block: &str) -> Self {
        let port = Port::claim();
        let user = if is_root() { "user root;" } else { "" };
        let open_files = rlimit::increase_nofile_limit(16_384).unwrap().min(16_384);
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|of| format!("{of}_temp_path {of};"));
        let (modules, lua_path) =
            if server_block.contains(SHOW_UPSTREAM) { load_lua(&folder) } else { Default::default() };
        let config = format!(
            "{modules} {user} daemon off; pid nginx.pid; error_log stderr; worker_rlimit_nofile {open_files};
            events {{ worker_connections {open_files}; }}
            http {{
                access_log off; client_max_body_size 0; {}
                {lua_path} {http_block}
                server {{ listen {port} backlog=8192; root html; {server_block} }}
            }}",
            temp_paths.concat()
        );
        fs::create_dir(folder.join("html")).unwrap();
        folder.write("nginx.conf", config);
        let mut nginx = Self { process: None, port, folder };
        nginx.resume();
        nginx
    }
}

impl Server for Nginx {
    fn endpoint(&self) -> Endpoint {
        self.port.endpoint()
    }
}

fn php_location(upstream: &str, shop: &Shop, more: &str) -> String {
    format!(
        "location / {{
            fastcgi_pass {upstream};
            fastcgi_param SCRIPT_FILENAME {}$uri;
            fastcgi_param REQUEST_METHOD $request_method;
            fastcgi_param REQUEST_URI $request_uri;
            fastcgi_param QUERY_STRING $query_string;
            fastcgi_param CONTENT_TYPE $content_type;
            fastcgi_param CONTENT_LENGTH $content_length;
            {more}
        }}",
        shop.root().display()
    )
}

/// What the main and http blocks need for the edge file.
fn load_lua(folder: &Folder) -> (String, &'static str) {
    let build = String::from_utf8(program("nginx").arg("-V").output().unwrap().stderr).unwrap();
    let modules = build.split_whitespace().find_map(|flag| flag.strip_prefix("--modules-path=")).unwrap();
    fs::create_dir(folder.join("stockgate")).unwrap();
    folder.write("stockgate/edge.lua", include_str!("../../../lua/edge.lua"));
    let main = format!("load_module {modules}/ndk_http_module.so; load_module {modules}/ngx_http_lua_module.so;");
    (main, "lua_package_path '$prefix/?.lua;;';")
}
