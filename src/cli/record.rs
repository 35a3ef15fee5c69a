//! `spyhop record` writes the monitor's samples to a file, for `spyhop replay`.

use std::path::PathBuf;
use std::time::Duration;

use super::failure::print_note;
use super::progress::spinner;
use super::{CommandError, CommandResult, Session};
use crate::lens::units::{format_age, format_size, parse_duration, parse_size};
use crate::monitor::recording::{self, MAX_FILE_LEN, Recorder};
use crate::monitor::{Interest, SampleData, Sampler};

#[derive(clap::Args)]
pub struct Args {
    /// The file to write, which must not exist yet
    file: PathBuf,
    /// Stop before the file grows past this size
    #[arg(long, value_name = "SIZE", default_value = "256MB", value_parser = parse_max_size)]
    max_size: u64,
    /// Stop after this long, such as 90s, 10m or 8h [default: at Ctrl-C]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    duration: Option<Duration>,
}

fn parse_max_size(text: &str) -> Result<u64, String> {
    let bytes = Some(parse_size(text)?).filter(|bytes| (16 << 10..=MAX_FILE_LEN).contains(bytes));
    bytes.ok_or_else(|| "the size must be from 16KB to 2GB".into())
}

pub async fn run(session: &Session, args: Args) -> CommandResult {
    let path = args.file.display();
    let failed = |error: recording::Error| CommandError::Failed(format!("{path}: {error}"));
    if args.file.parent().is_some_and(|folder| !folder.as_os_str().is_empty() && !folder.is_dir()) {
        return Err(CommandError::Failed(format!("{path}: there is no such folder")));
    }
    let target = session.target()?;
    let client = session.connect_to(target).await?;
    let mut recorder =
        Recorder::create(&args.file, &target.name(), args.max_size).map_err(failed)?;
    let interest = Interest { health: true, ..Interest::default() };
    let mut sampler = Sampler::start(&client, session.config.sources, interest);
    let (stop, bar) = (
        session.take_over_signals_while_reading(),
        spinner("{spinner} recording, {elapsed}, {msg}"),
    );
    let mut ending = "";
    while let Some(sample) = sampler.next().await {
        let is_tick = matches!(sample.data, SampleData::Tick);
        if !tokio::task::block_in_place(|| recorder.push(sample)).map_err(failed)? {
            ending = ", and stopped at --max-size";
            break;
        }
        // The recorder writes only whole seconds, so recording stops only at the end of one.
        if is_tick {
            bar.set_message(format_size(recorder.len));
            if stop.is_cancelled()
                || args.duration.is_some_and(|limit| sampler.running_for() >= limit)
            {
                break;
            }
        }
    }
    bar.finish_and_clear();
    print_note(&format!(
        "recorded {} in {} of {path}{ending}",
        format_age(sampler.running_for()),
        format_size(recorder.len)
    ));
    Ok(())
}
