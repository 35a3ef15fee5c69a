//! A throw-away Kerberos realm, made with MIT's programs.

use std::fs;
use std::path::Path;
use std::process::Command;

use super::process::{Tethered, run};
use super::settings::Site;
use super::{Error, Recipe};
use crate::client::{Kerberos, Protection};

const REALM: &str = "SPYHOP.TEST";
/// May do anything.
const ADMIN: &str = "admin";
/// May read one table.
pub const READER: &str = "reader";
const PACKAGES: &str = "MIT Kerberos (the packages krb5-kdc and krb5-admin-server)";
const ACCESS_CONTROL: &str = "org.apache.hadoop.hbase.security.access.AccessController";

/// The servers' keytabs go to `folder`, and the users' to the recipe's client folder.
pub fn start(folder: &Path, port: u16, recipe: &Recipe) -> Result<Tethered, Error> {
    let (keys, address) = (folder.join("keys"), format!("127.0.0.1:{port}"));
    let clients = format!(
        "[libdefaults]\ndefault_realm = {REALM}\ndns_lookup_kdc = false\n\
         dns_canonicalize_hostname = false\nqualify_shortname = \"\"\nudp_preference_limit = 1\n\
         [realms]\n{REALM} = {{\nkdc = {address}\n}}\n"
    );
    fs::write(recipe.krb5_config(), clients)?;
    let own = format!(
        "[realms]\n{REALM} = {{\nkdc_listen = {address}\nkdc_tcp_listen = {address}\n\
         database_name = ./principals\nkey_stash_file = ./stash\n}}\n[logging]\ndefault = STDERR\n"
    );
    fs::write(keys.join("kdc.conf"), own)?;
    let program = |name: &str| {
        // These are not on an ordinary user's path.
        let system = Path::new("/usr/sbin").join(name);
        let mut command = Command::new(if system.exists() { system } else { name.into() });
        command.current_dir(&keys).env("KRB5_CONFIG", recipe.krb5_config());
        command.env("KRB5_KDC_PROFILE", keys.join("kdc.conf"));
        command
    };
    run(
        program("kdb5_util").args(["create", "-s", "-P", &format!("{:x}", fastrand::u128(..))]),
        PACKAGES,
    )?;
    let services = ["hbase", "HTTP"].map(|name| (name, format!("{name}/{}", recipe.host())));
    for (name, principal) in
        services.into_iter().chain([ADMIN, READER].map(|own| (own, own.into())))
    {
        let keytab = format!("{name}.keytab");
        run(program("kadmin.local").args(["addprinc", "-randkey", &principal]), PACKAGES)?;
        run(program("kadmin.local").args(["ktadd", "-k", &keytab, &principal]), PACKAGES)?;
        if name == principal {
            fs::copy(keys.join(&keytab), recipe.client_folder.join(&keytab))?;
        }
    }
    Ok(Tethered::spawn(program("krb5kdc").arg("-n"), &keys, &folder.join("logs/kdc.log"))?)
}

/// What servers and clients must agree on.
pub fn shared_settings(protection: Protection) -> Site {
    let principal = format!("hbase/_HOST@{REALM}");
    vec![
        ("hbase.security.authentication", "kerberos".into()),
        ("hbase.rpc.protection", protection.to_string()),
        ("hbase.master.kerberos.principal", principal.clone()),
        ("hbase.regionserver.kerberos.principal", principal),
    ]
}

pub fn server_settings(folder: &Path, recipe: &Recipe) -> Site {
    let keytab = |name| folder.join(format!("keys/{name}.keytab")).display().to_string();
    let web_principal = format!("HTTP/{}@{REALM}", recipe.host());
    vec![
        ("hbase.master.keytab.file", keytab("hbase")),
        ("hbase.regionserver.keytab.file", keytab("hbase")),
        ("hbase.security.authorization", "true".into()),
        ("hbase.superuser", ADMIN.into()),
        ("hbase.coprocessor.master.classes", ACCESS_CONTROL.into()),
        ("hbase.coprocessor.region.classes", ACCESS_CONTROL.into()),
        ("hbase.coprocessor.regionserver.classes", ACCESS_CONTROL.into()),
        ("hbase.security.authentication.ui", "kerberos".into()),
        ("hbase.security.authentication.spnego.kerberos.principal", web_principal),
        ("hbase.security.authentication.spnego.kerberos.keytab", keytab("HTTP")),
        ("hbase.security.authentication.spnego.admin.users", ADMIN.into()),
        ("hadoop.security.authorization", "true".into()),
    ]
}

pub fn admin(recipe: &Recipe) -> Kerberos {
    Kerberos::new().keytab(recipe.client_folder.join(format!("{ADMIN}.keytab")))
}
