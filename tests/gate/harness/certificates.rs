//! A private authority, and one certificate that serves servers and gates alike.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Port, program, run};

pub struct Certificates(TempDir);

impl Certificates {
    /// `subject` is the one name that the certificate holds, such as `IP:127.0.0.1`.
    pub fn issue_for(subject: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let certify = |name: &str, more: &str| {
            let request = format!(
                "req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 \
                 -subj /CN={name} -keyout {name}.key -out {name}.pem {more}"
            );
            run(program("openssl").args(request.split_whitespace()).current_dir(&folder)).succeeded();
        };
        certify("ca", "-addext basicConstraints=critical,CA:TRUE");
        certify("host", &format!("-CA ca.pem -CAkey ca.key -addext subjectAltName={subject}"));
        Self(folder)
    }

    /// Lines of `redis.conf`. Servers use TLS among themselves too, and so announce this port.
    pub fn for_redis(&self, port: &Port) -> String {
        let (files, port) = (self.0.path().display(), port.number());
        format!(
            "tls-port {port}\ntls-cert-file {files}/host.pem\ntls-key-file {files}/host.key\n\
             tls-ca-cert-file {files}/ca.pem\ntls-replication yes\ntls-cluster yes\n"
        )
    }

    pub fn for_mariadb(&self, port: &Port) -> Vec<String> {
        let (files, port) = (self.0.path().display(), port.number());
        let arguments = format!(
            "--skip-networking=0 --bind-address=127.0.0.1 --port={port} --require-secure-transport \
             --ssl-cert={files}/host.pem --ssl-key={files}/host.key"
        );
        arguments.split(' ').map(String::from).collect()
    }

    pub fn for_gate(&self) -> String {
        let files = self.0.path().display();
        format!("{}redis_cert_file = '{files}/host.pem'\nredis_key_file = '{files}/host.key'\n", self.trust())
    }

    pub fn trust(&self) -> String {
        format!("redis_ca_file = '{}'\n", self.authority().display())
    }

    pub fn authority(&self) -> PathBuf {
        self.0.path().join("ca.pem")
    }
}
