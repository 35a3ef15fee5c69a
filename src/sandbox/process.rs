//! Processes and folders that cannot outlive this process.
//!
//! Each is watched by a shell that reads a pipe from us. However we end, `kill -9` included, the
//! system closes the pipe and the shell cleans up.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use super::Error;

/// The program takes over the shell's process id; `kill 0` reaches the whole group.
const TETHER: &str = r#"exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-"#;
/// A line means "keep it". The pause lets the JVMs die first.
const JANITOR: &str = r#"read -r _ || { sleep 1; rm -rf -- "$1"; }"#;

fn shell(script: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).stdin(Stdio::piped());
    shell.stdout(Stdio::null()).stderr(Stdio::null());
    // Its own group, out of reach of the terminal's signals.
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut shell, 0);
    shell
}

/// Runs a short program to its end. `provider` is what to install if it is missing.
pub fn run(command: &mut Command, provider: &'static str) -> Result<(), Error> {
    let program = command.get_program().to_string_lossy().into_owned();
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            let complaint = String::from_utf8_lossy(&output.stderr);
            Err(io::Error::other(format!("`{program}` failed: {}", complaint.trim())).into())
        }
        Err(_) => Err(Error::NoProgram { program, provider }),
    }
}

pub struct Tethered(Child);

impl Tethered {
    pub fn spawn(command: &Command, folder: &Path, log: &Path) -> io::Result<Self> {
        let log = File::create(log)?;
        let mut shell = shell(TETHER);
        shell.arg(command.get_program()).args(command.get_args()).current_dir(folder);
        shell.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
        shell.stdout(log.try_clone()?).stderr(log).spawn().map(Self)
    }

    pub fn id(&self) -> u32 {
        self.0.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.0.try_wait().ok().flatten()
    }
}

impl Drop for Tethered {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn private_folder<'a>() -> tempfile::Builder<'a, 'a> {
    #[cfg_attr(not(unix), allow(unused_mut))]
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder
}

pub struct Scratch {
    folder: tempfile::TempDir,
    janitor: Child,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = private_folder().prefix("spyhop-sandbox-").tempdir()?;
        Self::guarding(folder)
    }

    /// In place of whatever is there. Only its owner can look inside.
    pub fn at(path: &Path) -> io::Result<Self> {
        let _ = std::fs::remove_dir_all(path);
        let (parent, name) =
            path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
        Self::guarding(private_folder().prefix(name).rand_bytes(0).tempdir_in(parent)?)
    }

    fn guarding(folder: tempfile::TempDir) -> io::Result<Self> {
        Ok(Self { janitor: shell(JANITOR).arg(folder.path()).spawn()?, folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Leaves the folder in place after all.
    pub fn keep(&mut self) -> PathBuf {
        self.folder.disable_cleanup(true);
        if let Some(pipe) = &mut self.janitor.stdin {
            let _ = pipe.write_all(b"\n");
        }
        self.path().into()
    }
}

impl Drop for Scratch {
    /// The folder removes itself, so the janitor has nothing left to do.
    fn drop(&mut self) {
        let _ = self.janitor.kill();
        let _ = self.janitor.wait();
    }
}
