//! TLS: verification is always on.

use std::process::Command;

use redlock::{Client, ErrorKind};
use testkit::{Certificates, Cluster, Config, Quorum, Sentinel};

use crate::common::*;
use crate::features;

fn trusting(url: &str, certificates: &Certificates) -> String {
    format!("{url}?tls_ca={}", certificates.ca())
}

fn identified(url: &str, certificates: &Certificates) -> String {
    let (cert, key) = (certificates.client_cert(), certificates.client_key());
    format!("{}&tls_cert={cert}&tls_key={key}", trusting(url, certificates))
}

/// Demands a client certificate and a password.
fn strict(certificates: &Certificates) -> Config {
    Config::new().tls(certificates).line("tls-auth-clients yes").password("secret")
}

/// Uses both kinds of connection: that for requests, and the waiter's.
fn assert_hands_over(url: &str) {
    let lock = take(&open(url), "job");
    let waiter = queue_for(&open(url), "job");
    lock.release().unwrap();
    waiter.join().unwrap().unwrap().release().unwrap();
}

#[test]
fn every_feature_works_with_a_given_ca() {
    let certificates = Certificates::generate();
    let server = Config::new().tls(&certificates).start();
    features::all_work(&trusting(&server.url(), &certificates));
}

#[test]
fn a_certificate_from_an_unknown_ca_is_refused() {
    let server = Config::new().tls(&Certificates::generate()).start();
    for url in [server.url(), trusting(&server.url(), &Certificates::generate())] {
        assert_mentions(&unavailable(&open(url), "job"), "certificate");
    }
    assert!(server.keys().is_empty());
}

#[test]
fn the_systems_roots_are_trusted_by_default() {
    const URL: &str = "REDLOCK_TEST_TLS_URL";
    // The roots come from the environment, so this test runs itself again in another.
    if let Ok(url) = std::env::var(URL) {
        return take(&open(url), "job").detach();
    }
    let certificates = Certificates::generate();
    let server = Config::new().tls(&certificates).start();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", "tls::the_systems_roots_are_trusted_by_default"])
        .envs([(URL, server.url()), ("SSL_CERT_FILE", certificates.ca())])
        .output()
        .unwrap();
    assert!(server.exists("job"), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn a_certificate_for_another_name_needs_tls_server_name() {
    let certificates = Certificates::for_names("DNS:redis.test");
    let server = Config::new().tls(&certificates).start();
    let url = trusting(&server.url(), &certificates);
    assert_mentions(&unavailable(&open(&url), "job"), "certificate");
    unavailable(&open(format!("{url}&tls_server_name=other.test")), "job");
    assert_hands_over(&format!("{url}&tls_server_name=redis.test"));
}

#[test]
fn a_server_that_demands_a_client_certificate_gets_it() {
    let certificates = Certificates::generate();
    let server = strict(&certificates).start();
    for url in [server.url(), format!("rediss://{}", server.address())] {
        assert_mentions(&unavailable(&open(trusting(&url, &certificates)), "job"), "certificate");
    }
    assert_hands_over(&identified(&server.url(), &certificates));
}

#[test]
fn tls_never_falls_back_to_plain_text() {
    let server = Config::new().start();
    unavailable(&open(format!("rediss://{}?timeout=300ms", server.address())), "job");
    assert!(server.keys().is_empty());
}

#[test]
fn an_unusable_certificate_file_is_named() {
    let certificates = Certificates::generate();
    let server = Config::new().tls(&certificates).start();
    let (missing, key) = (format!("{}.missing", certificates.ca()), certificates.client_key());
    for (query, named) in [
        (format!("tls_ca={missing}"), &*missing),
        (format!("tls_ca={key}"), "tls_ca"),
        (format!("tls_cert={}", certificates.client_cert()), "tls_key"),
    ] {
        let result = Client::open(&format!("{}?{query}", server.url()))
            .and_then(|client| client.acquire("job", LONG, ONCE));
        assert_mentions(&fails(result, ErrorKind::Invalid), named);
    }
}

#[test]
fn sentinel_works_over_tls() {
    let certificates = Certificates::generate();
    let group = Sentinel::start_with(0, &strict(&certificates), &strict(&certificates));
    assert_hands_over(&(identified(&group.url(), &certificates) + "&sentinel_password=secret"));
}

#[test]
fn cluster_works_over_tls() {
    let certificates = Certificates::for_names("DNS:redis.test");
    let cluster = Cluster::start_with(0, &strict(&certificates));
    let url = identified(&cluster.url(), &certificates);
    assert_mentions(&unavailable(&open(&url), "job"), "certificate");
    assert_hands_over(&format!("{url}&tls_server_name=redis.test"));
}

#[test]
fn a_quorum_works_over_tls() {
    let certificates = Certificates::generate();
    let quorum = Quorum::start_with(3, &strict(&certificates));
    assert_hands_over(&identified(&quorum.url(), &certificates));
}
