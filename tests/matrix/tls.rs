//! RPC over TLS with client certificates, and HTTPS.

use std::process::Command;

use crate::cluster::{Cluster, is_refused, keeps_secrets};
use crate::core_suite;

const PASSWORD: &str = "sandbox-store-password";

fn succeeds(program: &str, arguments: &str) {
    let output = Command::new(program).args(arguments.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn tls_with_client_certificates() {
    let cluster = Cluster::up("--tls");
    let from_site = cluster.program_with("");
    core_suite::run(&from_site, "2.6.1");
    let key = std::fs::read_to_string(cluster.file("client.key")).unwrap();
    keeps_secrets(&from_site, &[PASSWORD.as_bytes(), key.lines().nth(2).unwrap().as_bytes()]);

    let checks = from_site.json("doctor");
    assert!(checks[2]["finding"].as_str().unwrap().ends_with("TLS, verified"));
    let [quorum, master] = [1, 3].map(|at| checks[at]["subject"].as_str().unwrap());
    let spyhop = cluster.program().with("SPYHOP_CLUSTER", &format!("hbase+zk://{quorum}"));
    let [ca, certificate, key, store] =
        ["ca.crt", "client.crt", "client.key", "client.p12"].map(|name| cluster.file(name));
    let pem = format!("--tls-cert {certificate} --tls-key {key}");
    let works = |flags: String| {
        // The web ports are found to speak HTTPS.
        assert!(spyhop.output(&format!("doctor {flags}")).contains("https://localhost:"));
    };
    works(format!("--tls-ca {ca} {pem}"));

    // A truststore as Java makes it, and a password file as Windows saves it.
    let own = |name: &str| spyhop.home().join(name).display().to_string();
    let import = format!("-importcert -noprompt -file {ca} -storepass {PASSWORD} -keystore");
    succeeds("keytool", &format!("{import} {} -storetype pkcs12", own("trust.p12")));
    succeeds("keytool", &format!("{import} {} -storetype jks", own("trust.jks")));
    let password = spyhop.file("password", format!("\u{FEFF}{PASSWORD}\r\n"));
    works(format!(
        "--tls-ca {} --tls-cert {store} --tls-password-file {password}",
        own("trust.p12")
    ));

    let other = own("other.crt");
    succeeds(
        "openssl",
        &format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN=other -keyout {} -out {other}",
            own("other.key")
        ),
    );
    let misnamed = format!(
        "-c hbase+rpc://{} --map-host wrong.invalid=127.0.0.1",
        master.replace("localhost", "wrong.invalid")
    );
    let wrong = spyhop.file("wrong", "not-the-password");
    for (flags, texts) in [
        (String::new(), ["speaks only TLS", "--tls"]),
        (format!("--tls-ca {other} {pem}"), ["not signed by a trusted authority", "--tls-ca"]),
        (pem.clone(), ["not signed by a trusted authority", "--tls-ca"]),
        (format!("--tls-ca {ca} {pem} {misnamed}"), ["for another host name", "wrong.invalid"]),
        (format!("--tls-ca {ca}"), ["wants a client certificate", "--tls-cert"]),
        (format!("--tls-ca {ca} --tls-cert {certificate}"), ["client.crt", "no private key"]),
        (
            format!("--tls-ca {ca} --tls-cert {store} --tls-password-file {wrong}"),
            ["client.p12", "password is wrong"],
        ),
        (format!("--tls-ca {}", own("trust.jks")), ["JKS", "keytool"]),
    ] {
        is_refused(&spyhop, &flags, &texts);
    }

    let flags = format!("--tls-insecure {pem} {misnamed}");
    let mut tui = spyhop.in_terminal(&flags.split(' ').collect::<Vec<_>>());
    tui.expect("TLS UNVERIFIED").expect("shop:orders").expect("live page");
}
