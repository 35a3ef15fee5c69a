//! A throw-away authority and its certificates, made with `openssl`.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::process::run;
use super::settings::Site;
use super::{Error, Recipe};
use crate::client::Tls;

const PASSWORD: &str = "sandbox-store-password";
const CLIENT_FILES: [&str; 4] = ["ca.crt", "client.crt", "client.key", "client.p12"];

pub fn issue(folder: &Path, recipe: &Recipe) -> Result<(), Error> {
    let keys = folder.join("keys");
    let openssl = |line: String| {
        run(Command::new("openssl").args(line.split(' ')).current_dir(&keys), "OpenSSL")
    };
    let new_key = |name| format!("-newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key");
    openssl(format!("req -x509 -days 365 {} -out ca.crt", new_key("ca")))?;
    // HBase checks a client's name too, and the servers are each other's clients.
    let names = format!("subjectAltName=DNS:{},IP:127.0.0.1\n", recipe.host());
    fs::write(keys.join("names"), names)?;
    for name in ["server", "client"] {
        openssl(format!("req -new {} -out {name}.csr", new_key(name)))?;
        let authority = "-CA ca.crt -CAkey ca.key -CAcreateserial -days 365 -extfile names";
        openssl(format!("x509 -req -in {name}.csr {authority} -out {name}.crt"))?;
        let store = format!("-passout pass:{PASSWORD} -out {name}.p12");
        openssl(format!("pkcs12 -export -in {name}.crt -inkey {name}.key {store}"))?;
    }
    for name in CLIENT_FILES {
        fs::copy(keys.join(name), recipe.client_folder.join(name))?;
    }
    Ok(())
}

/// For the party whose files are in `folder` under `name`.
pub fn rpc_settings(folder: &Path, name: &str) -> Site {
    let path = |file: &str| folder.join(file).display().to_string();
    vec![
        ("hbase.client.netty.tls.enabled", "true".into()),
        ("hbase.rpc.tls.keystore.type", "PKCS12".into()),
        ("hbase.rpc.tls.keystore.location", path(&format!("{name}.p12"))),
        ("hbase.rpc.tls.keystore.password", PASSWORD.into()),
        ("hbase.rpc.tls.truststore.type", "PEM".into()),
        ("hbase.rpc.tls.truststore.location", path("ca.crt")),
    ]
}

pub fn server_settings(folder: &Path, recipe: &Recipe) -> Site {
    let (keys, mut site) = (folder.join("keys"), Site::new());
    if recipe.tls {
        site.extend(rpc_settings(&keys, "server"));
        site.push(("hbase.server.netty.tls.enabled", "true".into()));
        site.push(("hbase.server.netty.tls.supportplaintext", "false".into()));
    }
    if recipe.https {
        site.extend([
            ("hbase.ssl.enabled", "true".into()),
            ("ssl.server.keystore.type", "pkcs12".into()),
            ("ssl.server.keystore.location", keys.join("server.p12").display().to_string()),
            ("ssl.server.keystore.password", PASSWORD.into()),
            ("ssl.server.keystore.keypassword", PASSWORD.into()),
        ]);
    }
    site
}

pub fn client(recipe: &Recipe) -> Tls {
    let file = |name| recipe.client_folder.join(name);
    Tls::new().trust(file("ca.crt"), "").identity(file("client.p12"), PASSWORD)
}
