//! Aligns the columns of output that is printed in several parts.

use unicode_width::UnicodeWidthStr;

/// A longer text pushes the rest of its own line aside instead of widening every line.
const MAX_WIDTH: usize = 100;

#[derive(Default)]
pub struct AlignedColumns {
    widths: Vec<usize>,
}

impl AlignedColumns {
    /// Appends the lines to `out`. The header comes first, and again whenever a column grows.
    pub fn write(&mut self, out: &mut Vec<u8>, header: Vec<String>, lines: &[Vec<String>]) {
        if lines.is_empty() {
            return;
        }
        let width = |column: usize| {
            let texts = lines.iter().chain([&header]).map(|line| line[column].width());
            let texts = texts.filter(|&width| width <= MAX_WIDTH);
            texts.chain(self.widths.get(column).copied()).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..header.len().saturating_sub(1)).map(width).collect();
        let has_grown = widths != self.widths;
        self.widths = widths;
        for line in has_grown.then_some(&header).into_iter().chain(lines) {
            for (column, text) in line.iter().enumerate() {
                out.extend_from_slice(text.as_bytes());
                if let Some(width) = self.widths.get(column) {
                    out.resize(out.len() + width.saturating_sub(text.width()) + 2, b' ');
                }
            }
            out.push(b'\n');
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sentence_is_aligned_and_a_far_longer_text_widens_no_other_line() {
        let (lines, mut out) =
            ([5, 80, 300].map(|len| vec!["a".repeat(len), "|".into()]), Vec::new());
        AlignedColumns::default().write(&mut out, vec!["A".into(), "|".into()], &lines);
        let ends = str::from_utf8(&out).unwrap().lines().map(str::len);
        assert_eq!(Vec::from_iter(ends), [83, 83, 83, 303]);
    }
}
