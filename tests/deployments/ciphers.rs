//! Every cipher suite and kind of key that we offer, against a real server's OpenSSL.

use std::process::Command;

use redlock::{Client, ErrorKind};
use tempfile::TempDir;
use testkit::{Certificates, Config, Server};

use crate::common::*;

const RSA: &str = "genrsa 2048";
const P256: &str = "ecparam -genkey -noout -name prime256v1";
const P384: &str = "ecparam -genkey -noout -name secp384r1";
const ED25519: &str = "genpkey -algorithm ed25519";

/// A key and a self-signed certificate, which both sides present and trust.
struct Identity(TempDir);

impl Identity {
    fn new(generate: &str) -> Self {
        let this = Self(tempfile::tempdir().unwrap());
        this.write("made.key", generate);
        this.write("pkcs8.key", "pkey -in made.key");
        this.write("own.crt", "req -x509 -key made.key -subj /CN=redis");
        this
    }

    fn write(&self, file: &str, arguments: &str) {
        let mut openssl = Command::new("openssl");
        let output = openssl.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        std::fs::write(self.path(file), output.stdout).unwrap();
    }

    fn path(&self, file: &str) -> String {
        self.0.path().join(file).display().to_string()
    }

    fn serve(&self) -> Server {
        let (cert, key) = (self.path("own.crt"), self.path("made.key"));
        let files =
            format!("tls-cert-file {cert:?}\ntls-ca-cert-file {cert:?}\ntls-key-file {key:?}");
        Config::new()
            .tls(&Certificates::generate())
            .line(files)
            .line("tls-auth-clients yes")
            .start()
    }

    fn url(&self, server: &Server, key: &str) -> String {
        let cert = self.path("own.crt");
        format!("{}?timeout=20s&tls_ca={cert}&tls_cert={cert}&tls_key={key}", server.url())
    }

    /// The name fills several records, in each direction.
    fn assert_locks(&self, server: &Server, key: &str, case: &str) {
        let (client, name) = (open(self.url(server, &self.path(key))), "n".repeat(40_000));
        let lock =
            client.acquire(&name, LONG, ONCE).unwrap_or_else(|error| panic!("{case}: {error}"));
        let listed = client.list("", false).unwrap().next().unwrap().unwrap();
        assert!(listed.name == name.as_bytes(), "{case}");
        lock.release().unwrap();
    }
}

fn set(server: &Server, setting: &str, value: &str) {
    server.run(("CONFIG", "SET", setting, value));
}

#[test]
fn every_suite_of_tls_1_3_works() {
    let identity = Identity::new(P256);
    let server = identity.serve();
    set(&server, "tls-protocols", "TLSv1.3");
    for suite in ["AES_128_GCM_SHA256", "AES_256_GCM_SHA384", "CHACHA20_POLY1305_SHA256"] {
        set(&server, "tls-ciphersuites", &format!("TLS_{suite}"));
        identity.assert_locks(&server, "pkcs8.key", suite);
    }
}

#[test]
fn every_suite_of_tls_1_2_works() {
    for (generate, signature) in [(P256, "ECDSA"), (RSA, "RSA")] {
        let identity = Identity::new(generate);
        let server = identity.serve();
        set(&server, "tls-protocols", "TLSv1.2");
        for cipher in ["AES128-GCM-SHA256", "AES256-GCM-SHA384", "CHACHA20-POLY1305"] {
            let suite = format!("ECDHE-{signature}-{cipher}");
            set(&server, "tls-ciphers", &suite);
            identity.assert_locks(&server, "pkcs8.key", &suite);
        }
    }
}

#[test]
fn every_kind_of_key_works_in_each_of_its_formats_and_on_both_sides() {
    for generate in [RSA, P256, P384, ED25519] {
        let identity = Identity::new(generate);
        if generate == RSA {
            identity.write("made.key", "rsa -in pkcs8.key -traditional");
        }
        let server = identity.serve();
        for protocol in ["TLSv1.2", "TLSv1.3"] {
            set(&server, "tls-protocols", protocol);
            for key in ["made.key", "pkcs8.key"] {
                identity.assert_locks(&server, key, &format!("{generate}, {protocol}, {key}"));
            }
        }
    }
}

#[test]
fn a_key_that_is_not_its_certificates_or_of_another_kind_is_refused_at_once() {
    let (identity, server) = (Identity::new(P256), Server::start());
    let p521 = "ecparam -genkey -noout -name secp521r1";
    for (generate, cause) in [(P256, "KeyMismatch"), (p521, "P-256, P-384 or Ed25519")] {
        let other = Identity::new(generate);
        let url = identity.url(&server, &other.path("made.key")).replace("redis:", "rediss:");
        let error = Client::open(&url).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Invalid);
        assert_mentions(&error.to_string(), cause);
    }
}
