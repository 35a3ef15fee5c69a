//! A comparison through a lens, such as `d:total > 100`, in the filter language.

use super::syntax::literal;
use crate::lens::{Column, Lens, Ordering};

pub const OPERATORS: [&str; 8] = ["==", "!=", "<=", ">=", "=", "<", ">", "~"];

pub fn filter_text(
    column: &Column,
    operator: &str,
    text: &str,
    lens: Lens,
) -> Result<String, String> {
    let test = |operator: &str, kind: &str, bytes: &[u8]| {
        let [family, qualifier, bytes] =
            [&column.family[..], &column.qualifier, bytes].map(literal);
        format!(
            "SingleColumnValueFilter('{family}', '{qualifier}', {operator}, '{kind}:{bytes}', true, true)"
        )
    };
    let read = |lens: Lens| {
        lens.parse(text)
            .map_err(|error| format!("{column} is read as {}, and this is {error}", lens.name()))
    };
    if operator == "~" {
        return Ok(test("=", "substring", &read(Lens::Text)?));
    }
    let value = read(lens)?;
    let compare = |operator: &str| test(operator, "binary", &value);
    let is_above = operator.starts_with('>');
    let flipped = operator.replace(['<', '>'], if is_above { "<" } else { ">" });
    // Servers compare bytes, by which the negative numbers come after all the others.
    let [positive, negative] = ["<", ">="].map(|operator| test(operator, "binary", &[0x80]));
    let is_negative = value.first() >= Some(&0x80);
    let (join, sign) = match (lens.ordering(), is_negative, is_above) {
        _ if operator == "==" => return Ok(compare("=")),
        _ if matches!(operator, "=" | "!=") => return Ok(compare(operator)),
        (Ordering::Same, ..) => return Ok(compare(operator)),
        (Ordering::Opposite, ..) | (Ordering::SignAndSize, true, _) => {
            return Ok(compare(&flipped));
        }
        (_, false, true) => ("AND", positive),
        (_, false, false) => ("OR", negative),
        (_, true, true) => ("OR", positive),
        (_, true, false) => ("AND", negative),
    };
    Ok(format!("({} {join} {sign})", compare(operator)))
}

/// Passes the rows whose keys hold these bytes anywhere.
pub fn key_holds(bytes: &[u8]) -> String {
    let spelled = |&byte: &u8| match byte.is_ascii_alphanumeric() || byte == b'-' {
        true => char::from(byte).to_string(),
        false => format!("\\x{byte:02X}"),
    };
    format!("RowFilter(=, 'regexstring:{}')", bytes.iter().map(spelled).collect::<String>())
}
