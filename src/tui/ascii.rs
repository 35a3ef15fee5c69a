//! For terminals without Unicode: each finished frame is respelled, cell for cell.

use ratatui::buffer::Buffer;
use unicode_width::UnicodeWidthStr;

/// Each mark that spyhop draws, above its stand-in.
const MARKS: &str = "╭╮╰╯├│╵─━▁▂▃▄▅▆▇█░▒▓■▪▌▶›‹→↑↓↕▲◆◇●◌◐◓◑◒✓✗×·…“”‘’";
const ASCII: &str = "+++++|'-=_.:-=+*#.:+##>>><>^v|^*o*o-\\|/+xx.~\"\"''";

/// Other characters are the cluster's data, which the key for exact bytes still shows.
pub fn respell(buffer: &mut Buffer) {
    let mut is_covered = false;
    for cell in &mut buffer.content {
        let symbol = cell.symbol();
        let is_second_half = std::mem::replace(&mut is_covered, symbol.width() > 1);
        if is_second_half || !symbol.is_ascii() {
            let known =
                MARKS.chars().zip(ASCII.chars()).find(|(mark, _)| symbol.starts_with(*mark));
            cell.set_char(known.map_or('?', |(_, ascii)| ascii));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_have_stand_ins_and_wide_text_keeps_its_width() {
        assert_eq!(MARKS.chars().count(), ASCII.len());
        let mut buffer = Buffer::with_lines(["╭─▌東é│’"]);
        respell(&mut buffer);
        assert_eq!(buffer, Buffer::with_lines(["+->???|'"]));
    }
}
