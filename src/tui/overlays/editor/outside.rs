//! Values that come from elsewhere: the user's own editor, or a file.

use std::io::{self, Read, Write};
use std::path::Path;

/// What the file holds once the editor has ended well.
pub async fn edit(text: Vec<u8>, suffix: &str, max_len: usize) -> io::Result<Vec<u8>> {
    let mut file = tempfile::Builder::new().prefix("spyhop-").suffix(suffix).tempfile()?;
    file.write_all(&text)?;
    let chosen = ["VISUAL", "EDITOR"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|own| !own.trim().is_empty()));
    let editor = chosen.unwrap_or("vi".into());
    // Through the shell, as the variable may hold arguments.
    let mut command = tokio::process::Command::new("sh");
    command.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(file.path()).kill_on_drop(true);
    let status = command.status().await?;
    if !status.success() {
        return Err(io::Error::other(format!("`{editor}` ended with {status}")));
    }
    let mut edited = read(file.path(), max_len)?;
    // Most editors end the last line when they save.
    if !text.ends_with(b"\n")
        && edited.pop_if(|last| *last == b'\n').is_some()
        && !text.ends_with(b"\r")
    {
        edited.pop_if(|last| *last == b'\r');
    }
    Ok(edited)
}

pub fn read(path: &Path, max_len: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take((max_len as u64).saturating_add(1)).read_to_end(&mut bytes));
    match read {
        Ok(len) if len <= max_len => Ok(bytes),
        Ok(_) => Err(io::Error::other(format!("{} is larger than a cell can be", path.display()))),
        Err(error) => Err(io::Error::other(format!("{}: {error}", path.display()))),
    }
}
