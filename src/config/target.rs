//! Choosing the cluster, and connecting as the flags, its context and its site files say.

use std::path::{Path, PathBuf};

use super::context::{Context, Text, rooted};
use super::site::{self, Passwords};
use super::{Config, Error};
use crate::client::{Client, ClientBuilder, ClusterAddress, Kerberos, Tls};

/// Not `Debug`, since it holds passwords.
#[derive(Clone)]
pub struct Target {
    pub address: ClusterAddress,
    /// The context that it was reached through.
    pub context: Option<String>,
    /// The flags over the context over the site files.
    pub settings: Context,
    pub site_files: Vec<PathBuf>,
    /// What `-c` takes to reach it again.
    pub cluster: String,
    flags: Vec<String>,
    passwords: Passwords,
    label: Option<String>,
}

impl Config {
    /// `flags.cluster` is a context's name, an address, or the path of a site file or its folder.
    pub fn target(&self, flags: &Context) -> Result<Target, Error> {
        let flags = flags.clone().rooted_in(Path::new(""));
        let chosen = flags.cluster.clone().filter(|chosen| !chosen.is_empty());
        let chosen = chosen.or(self.default_context.clone());
        let context = chosen.as_ref().and_then(|name| self.contexts.get(name)).cloned();
        let name = chosen.clone().filter(|_| context.is_some());
        // A context's paths do not depend on where spyhop was started.
        let folder = if context.is_some() { &self.folders.config } else { Path::new("") };
        let context = context.unwrap_or_default().rooted_in(folder);
        let (place, site) = match context.cluster.clone().or(chosen) {
            Some(uri) if uri.contains("://") => (uri, None),
            path => {
                let found = match &path {
                    Some(path) => rooted(path.as_ref(), folder),
                    None => site::installation().ok_or_else(|| match self.contexts.is_empty() {
                        true => Error::NoCluster,
                        false => Error::NoDefault(self.known()),
                    })?,
                };
                if let Some(name) = path.filter(|_| name.is_none() && !found.exists()) {
                    return Err(Error::UnknownCluster { name, known: self.known() });
                }
                (found.display().to_string(), Some(site::read(&found)?))
            }
        };
        let (mut address, from_site, passwords, site_files) = match site {
            Some(site) => (site.address, site.settings, site.passwords, site.files),
            None => (place.parse()?, Context::default(), Passwords::default(), Vec::new()),
        };
        let settings = settle(flags.clone(), context, from_site.clone())?;
        // The site's passwords are for the site's own files.
        let passwords = Passwords {
            identity: passwords.identity.filter(|_| settings.tls_cert == from_site.tls_cert),
            trusted: passwords.trusted.filter(|_| settings.tls_ca == from_site.tls_ca),
        };
        if let Some(parent) = &settings.znode_parent {
            address = address.under(parent)?;
        }
        let cluster = name.clone().unwrap_or(place);
        Ok(Target {
            address,
            context: name,
            settings,
            site_files,
            cluster,
            flags: flags.flags(),
            passwords,
            label: None,
        })
    }

    /// A client that is read-only, and sealed if the context says so.
    pub async fn connect(&self, target: &Target) -> Result<Client, Error> {
        let client = target.builder()?.max_cell_size(self.max_cell_size).connect().await?;
        tracing::info!(address = %target.address, id = client.cluster_id(), "connected");
        self.apply_lock(target, &client)?;
        Ok(client.with_deadline(self.deadline))
    }

    fn known(&self) -> String {
        match self.contexts.keys().map(String::as_str).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => "none is configured".into(),
            names => format!("there are: {names}"),
        }
    }
}

/// Lays the flags over the context over the site, and decides whether Kerberos and TLS are on.
fn settle(flags: Context, context: Context, mut site: Context) -> Result<Context, Error> {
    let has_https = flags.https.or(context.https).or(site.https) == Some(true);
    // Layer by layer, so that a lower one's `false` cannot undo what a higher one implies.
    let [flags, context] = [flags, context].map(|own| Context {
        kerberos: own.kerberos.or(own.implies_kerberos().then_some(true)),
        tls: own.tls.or(own.implies_tls(has_https).then_some(true)),
        allow_simple_auth: own.allow_simple_auth.or(own.protection.as_ref().map(|_| false)),
        ..own
    });
    let own = flags.over(context);
    // Those of the site are a pair.
    if own.keytab.is_some() || own.principal.is_some() {
        (site.keytab, site.principal) = (None, None);
    }
    if own.server_principal.is_some() {
        site.master_principal = None;
    }
    match own.over(site) {
        all if all.kerberos == Some(true)
            && all.user.is_some()
            && all.allow_simple_auth != Some(true) =>
        {
            Err(Error::UserUnderKerberos)
        }
        all => Ok(all),
    }
}

impl Target {
    pub fn name(&self) -> String {
        self.context.clone().or(self.label.clone()).unwrap_or_else(|| self.address.host_list())
    }

    pub fn labelled(self, label: &str) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    /// Once its flags have become a context.
    pub fn saved_as(self, name: &str) -> Self {
        Self { context: Some(name.into()), cluster: name.into(), flags: Vec::new(), ..self }
    }

    /// The words of a command line that reaches it again. They hold no secret.
    pub fn arguments(&self) -> Vec<String> {
        [&["-c".into(), self.cluster.clone()], &self.flags[..]].concat()
    }

    /// Whether its name alone would not bring it back.
    pub fn is_ad_hoc(&self) -> bool {
        self.context.is_none() || !self.flags.is_empty()
    }

    pub fn is_unverified(&self) -> bool {
        self.settings.tls_insecure == Some(true)
    }

    /// With the routes but no credentials, which is all that ZooKeeper needs.
    pub fn routed(&self) -> ClientBuilder {
        let Context { map_host, socks5, .. } = self.settings.clone();
        let builder = Client::builder(self.address.clone());
        let builder = map_host.into_iter().fold(builder, |own, Text(entry)| own.map_host(entry));
        socks5.into_iter().fold(builder, |own, Text(proxy)| own.socks5(proxy.0))
    }

    pub fn builder(&self) -> Result<ClientBuilder, Error> {
        let (settings, tls) = (&self.settings, self.tls()?);
        let mut builder = self.routed().web(tls.clone(), settings.https == Some(true));
        let hadoop_user = || std::env::var("HADOOP_USER_NAME").ok().filter(|own| !own.is_empty());
        if let Some(user) = settings.user.clone().or_else(hadoop_user) {
            builder = builder.user(user);
        }
        if settings.kerberos == Some(true) {
            builder = builder.kerberos(self.kerberos());
        }
        Ok(if settings.tls == Some(true) { builder.tls(tls) } else { builder })
    }

    fn kerberos(&self) -> Kerberos {
        let own = &self.settings;
        let kerberos = Kerberos::new().allow_simple_fallback(own.allow_simple_auth == Some(true));
        let kerberos = own.keytab.iter().fold(kerberos, Kerberos::keytab);
        let kerberos = own.principal.iter().fold(kerberos, Kerberos::principal);
        let kerberos = own.server_principal.iter().fold(kerberos, Kerberos::server_principal);
        let kerberos = own.master_principal.iter().fold(kerberos, Kerberos::master_principal);
        own.protection.iter().map(|level| level.0).fold(kerberos, Kerberos::least_protection)
    }

    fn tls(&self) -> Result<Tls, Error> {
        let own = &self.settings;
        let given = match &own.tls_password_file {
            Some(path) => Some(super::read_password(path)?),
            None => std::env::var("SPYHOP_TLS_PASSWORD").ok(),
        };
        let Passwords { identity, trusted } = self.passwords.clone();
        let [identity, trusted] =
            [identity, trusted].map(|own| own.or(given.clone()).unwrap_or_default());
        let tls = Tls::new().danger_skip_verification(self.is_unverified());
        let tls = own.tls_ca.iter().fold(tls, |tls, file| tls.trust(file, &trusted));
        Ok(own
            .tls_cert
            .iter()
            .chain(&own.tls_key)
            .fold(tls, |tls, file| tls.identity(file, &identity)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled(own: &str, lower: &str) -> Result<[bool; 2], Error> {
        let [own, lower] = [own, lower].map(|keys| toml::from_str::<Context>(keys).unwrap());
        let all = settle(own.clone(), Context::default(), lower.clone())?;
        assert_eq!(all.flags(), settle(own, lower, Context::default())?.flags());
        Ok([all.kerberos, all.tls].map(|switch| switch == Some(true)))
    }

    #[test]
    fn an_option_switches_on_what_it_belongs_to_unless_that_is_switched_off() {
        for (own, site, switches) in [
            ("keytab = 'k'\ntls_ca = 'c'", "", [true, true]),
            (
                "protection = 'privacy'\ntls_cert = 'c'",
                "kerberos = false\ntls = false",
                [true, true],
            ),
            ("tls_ca = 'c'", "https = true", [false, false]),
            ("tls_cert = 'c'\nhttps = true", "", [false, true]),
            ("kerberos = false\nuser = 'u'", "kerberos = true\ntls = true", [false, true]),
        ] {
            assert_eq!(settled(own, site).unwrap(), switches, "{own}");
        }
        assert!(matches!(settled("user = 'u'", "kerberos = true"), Err(Error::UserUnderKerberos)));
        let [flags, site] = ["protection = 'privacy'", "allow_simple_auth = true"]
            .map(|keys| toml::from_str(keys).unwrap());
        assert_eq!(settle(flags, Context::default(), site).unwrap().allow_simple_auth, Some(false));
    }
}
