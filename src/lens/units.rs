//! Formats numbers, sizes and durations briefly enough for a column, and parses sizes and
//! durations.

use std::time::Duration;

/// This is shown for a number that is not known, which must never appear as 0.
pub const UNKNOWN: &str = "?";

pub fn or_unknown<T>(number: Option<T>, show: impl FnOnce(T) -> String) -> String {
    number.map_or_else(|| UNKNOWN.into(), show)
}

/// Formats a number with commas between thousands, as in `1,234,567`.
pub fn format_thousands(number: impl Into<i128>) -> String {
    let number = number.into();
    let mut text = number.unsigned_abs().to_string();
    for at in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(at, ',');
    }
    if number < 0 { format!("-{text}") } else { text }
}

/// Formats a count with its noun, as in `1 row` or `2 rows`.
pub fn format_count(count: usize, noun: &str) -> String {
    let number = format_thousands(count as u64);
    match noun.strip_suffix("ry") {
        _ if count == 1 => format!("{number} {noun}"),
        Some(stem) => format!("{number} {stem}ries"),
        None => format!("{number} {noun}s"),
    }
}

fn format_scaled(mut number: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while number >= 999.5 && unit + 1 < units.len() {
        (number, unit) = (number / step, unit + 1);
    }
    let decimals = usize::from(unit > 0 && number < 9.95);
    format!("{number:.decimals$}{}", units[unit])
}

/// Formats a size in powers of 1024, as HBase does.
pub fn format_size(bytes: u64) -> String {
    format_scaled(bytes as f64, 1024.0, &[" B", " KB", " MB", " GB", " TB", " PB"])
}

/// Formats a size without rounding, as in `64 KB` or `1,500 bytes`.
pub fn format_exact_size(bytes: u64) -> String {
    let units = [(40, "TB"), (30, "GB"), (20, "MB"), (10, "KB")];
    match units.into_iter().find(|&(bits, _)| bytes > 0 && bytes.trailing_zeros() >= bits) {
        Some((bits, unit)) => format!("{} {unit}", format_thousands(bytes >> bits)),
        None if bytes >> 20 == 0 => format_count(bytes as usize, "byte"),
        None => format!("{} bytes, about {}", format_thousands(bytes), format_size(bytes)),
    }
}

/// Formats a number of seconds without rounding, as in `30 days` or `2 hours 30 minutes`.
pub fn format_exact_seconds(seconds: u32) -> String {
    let parts = [
        (seconds / 86_400, "day"),
        (seconds / 3600 % 24, "hour"),
        (seconds / 60 % 60, "minute"),
        (seconds % 60, "second"),
    ];
    let parts = parts.into_iter().filter(|&(count, _)| count > 0);
    let parts: Vec<_> = parts.map(|(count, unit)| format_count(count as usize, unit)).collect();
    if parts.is_empty() { "0 seconds".into() } else { parts.join(" ") }
}

/// Parses a size such as `500`, `64MB` or `1.5g`, in powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, String> {
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(lower.find(char::is_alphabetic).unwrap_or(lower.len()));
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g", "t"].iter().position(|name| *name == unit);
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    let bytes = number.zip(power).map(|(number, power)| number * 1024f64.powi(power as i32));
    bytes.map(|bytes| bytes as u64).ok_or_else(|| format!("`{text}` is not a size such as 500MB"))
}

/// Parses a duration such as `90`, `90s`, `5m`, `1h 30m` or `7d`.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().map(Duration::from_secs);
    let with_units = || {
        let span = text.trim().parse::<jiff::Span>().ok()?;
        span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok()
    };
    seconds
        .or_else(with_units)
        .ok_or_else(|| format!("`{text}` is not a time such as 90s, 5m or 2h"))
}

/// Formats a number in at most four characters, as in `9.1k`.
pub fn format_compact(number: f64) -> String {
    format_scaled(number, 1000.0, &["", "k", "M", "G"])
}

/// Formats a duration, with fractions of a second if it is under ten seconds.
pub fn format_duration(span: Duration) -> String {
    match span.as_secs() {
        0 => format!("{} ms", span.as_millis()),
        1..10 => format!("{:.1} s", span.as_secs_f64()),
        _ => format_age(span),
    }
}

/// Formats a duration in whole seconds, minutes, hours or days.
pub fn format_age(span: Duration) -> String {
    match span.as_secs() {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format_count((seconds / 86_400) as usize, "day"),
    }
}

/// Says how far a time is from now, as in `3 min ago` or `in 2 days`. Both are in milliseconds.
pub fn format_relative(millis: i64, now_ms: i64) -> String {
    let span = format_age(Duration::from_millis(millis.abs_diff(now_ms)));
    if millis > now_ms { format!("in {span}") } else { format!("{span} ago") }
}

/// Keeps the first characters of a value, and marks it if there were more.
pub(crate) fn shorten(value: &str, max_chars: usize) -> String {
    match value.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_round_without_gaining_a_digit() {
        assert_eq!(
            [999.0, 999.6, 9_960.0, 1.2e6].map(format_compact),
            ["999", "1.0k", "10k", "1.2M"]
        );
        assert_eq!([0, 1023, 310 << 20].map(format_size), ["0 B", "1.0 KB", "310 MB"]);
        assert_eq!([999, -1000, 123_456].map(format_thousands), ["999", "-1,000", "123,456"]);
    }

    #[test]
    fn exact_sizes_and_times_lose_nothing() {
        assert_eq!(
            [0, 1500, 64 << 10, 1536 << 20, 10_000_000].map(format_exact_size),
            ["0 bytes", "1,500 bytes", "64 KB", "1,536 MB", "10,000,000 bytes, about 9.5 MB"]
        );
        assert_eq!(
            [0, 3600, 86_401].map(format_exact_seconds),
            ["0 seconds", "1 hour", "1 day 1 second"]
        );
    }
}
