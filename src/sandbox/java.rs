//! Finding Java, and fetching HBase's jars.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::process::Tethered;
use super::{Error, Progress, Recipe, Release, Report};

const OPENED_PACKAGES: [&str; 8] = [
    "java.lang",
    "java.lang.reflect",
    "java.nio",
    "java.util",
    "java.util.concurrent",
    "jdk.internal.misc",
    "jdk.internal.ref",
    "sun.nio.ch",
];
const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub struct Runtime {
    java: PathBuf,
    java_version: u32,
    pub jars: PathBuf,
}

impl Runtime {
    pub async fn prepare(
        cache: &Path,
        release: Release,
        report: Report<'_>,
    ) -> Result<Self, Error> {
        let (java, java_version) = find_java(release)?;
        let home =
            std::path::absolute(cache.join(format!("hbase-{}", release.artifact_version())))?;
        Ok(Self { jars: fetch_jars(&home, release, report).await?, java, java_version })
    }

    /// `java` with its flags and class path, for a cluster whose files are in `folder`.
    pub fn command(&self, folder: &Path, recipe: &Recipe) -> io::Result<Command> {
        let mut command = Command::new(&self.java);
        // Five JVMs must start quickly and leave a laptop usable.
        command.args(["-Xmx1g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        command.arg(format!("-Djava.io.tmpdir={}", folder.join("tmp").display()));
        command.arg("-Dorg.apache.hbase.thirdparty.io.netty.tryReflectionSetAccessible=true");
        if self.java_version > 8 {
            let open = |package| format!("--add-opens=java.base/{package}=ALL-UNNAMED");
            command.args(OPENED_PACKAGES.map(open));
        }
        if recipe.kerberos.is_some() {
            command.arg(format!("-Djava.security.krb5.conf={}", recipe.krb5_config().display()));
            // Keeps the user's own tickets away from the servers.
            command.env("KRB5CCNAME", folder.join("keys/none"));
        }
        if recipe.advertised.is_some() {
            command.arg(format!("-Djdk.net.hosts.file={}", folder.join("conf/hosts").display()));
        }
        // Hadoop brings older servlet and expression APIs, which break the web pages if they win.
        let mut class_path = vec![folder.join("conf")];
        for jar in fs::read_dir(&self.jars)? {
            let jar = jar?;
            let name = jar.file_name().to_string_lossy().into_owned();
            if name.starts_with("javax.servlet") || name.starts_with("javax.el") {
                class_path.push(jar.path());
            }
        }
        class_path.extend([self.jars.join("*"), folder.join("web")]);
        command.arg("-cp").arg(std::env::join_paths(class_path).map_err(io::Error::other)?);
        Ok(command)
    }
}

fn find_java(release: Release) -> Result<(PathBuf, u32), Error> {
    let needs_java_8 = release.java_versions() == (8..=8);
    let mut homes = ["JAVA8_HOME", "JAVA_HOME"].into_iter().skip(usize::from(!needs_java_8));
    let java = match homes.find_map(|name| std::env::var_os(name).filter(|home| !home.is_empty())) {
        Some(home) => std::path::absolute(Path::new(&home).join("bin/java"))?,
        None => "java".into(),
    };
    let failed = |cause: String| {
        let cause = format!("`{}` {cause}", java.display());
        if needs_java_8 { Error::Java8(cause, release) } else { Error::Java(cause) }
    };
    let output = Command::new(&java).arg("-version").output();
    let output = output.map_err(|error| failed(format!("cannot be run: {}", error.kind())))?;
    match major_version(&String::from_utf8_lossy(&output.stderr)) {
        Some(version) if release.java_versions().contains(&version) => Ok((java, version)),
        Some(version) => Err(failed(format!("is Java {version}"))),
        None => Err(failed("does not report a version".into())),
    }
}

/// From a line such as `openjdk version "17.0.15"` or `java version "1.8.0_402"`.
fn major_version(banner: &str) -> Option<u32> {
    let version = banner.split_once("version \"")?.1;
    let version = version.strip_prefix("1.").unwrap_or(version);
    version.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The folder gets its final name only when it is complete.
async fn fetch_jars(home: &Path, release: Release, report: Report<'_>) -> Result<PathBuf, Error> {
    let jars = home.join("lib");
    if jars.exists() {
        return Ok(jars);
    }
    if Command::new("mvn").arg("--version").output().is_err() {
        return Err(Error::NoMaven);
    }
    report(Progress::Step(format!("Fetching HBase {release} with Maven, once")));
    fs::create_dir_all(home)?;
    let lock = File::create(home.join("lock"))?;
    while let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
        report(Progress::Detail("waiting for another spyhop that is fetching it".into()));
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    if !jars.exists() {
        let _ = fs::remove_dir_all(home.join("partial"));
        run_maven(home, release, report).await?;
        fs::rename(home.join("partial"), &jars)?;
    }
    Ok(jars)
}

async fn run_maven(home: &Path, release: Release, report: Report<'_>) -> Result<(), Error> {
    let pom = if release == Release::V1_4 {
        include_str!("pom-1.xml")
    } else {
        include_str!("pom-2.xml")
    };
    fs::write(home.join("pom.xml"), pom)?;
    let mut command = Command::new("mvn");
    command.args(["--batch-mode", "dependency:copy-dependencies", "-DincludeScope=runtime"]);
    command.args(["-DoutputDirectory=partial", &format!("-Dhbase={}", release.artifact_version())]);
    let log = home.join("maven.log");
    let mut maven = Tethered::spawn(&command, home, &log)?;
    loop {
        let status = maven.exit_status();
        let output = String::from_utf8_lossy(&fs::read(&log)?).into_owned();
        match status {
            Some(status) if status.success() => return Ok(()),
            Some(status) => {
                let complaint = output.lines().find_map(|line| line.strip_prefix("[ERROR] "));
                let cause = complaint.map_or(status.to_string(), String::from);
                return Err(Error::Download { cause, log });
            }
            None => {
                let files = output.matches("Downloaded from").count();
                report(Progress::Detail(format!("{files} files downloaded")));
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::major_version;

    #[test]
    fn both_ways_of_numbering_java_are_read() {
        assert_eq!(major_version("openjdk version \"1.8.0_402\""), Some(8));
        assert_eq!(major_version("Picked up options\nopenjdk version \"21\" 2023"), Some(21));
        assert_eq!(major_version("No Java runtime present"), None);
    }
}
