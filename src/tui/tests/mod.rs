//! Tests of the interface as a whole: its screens, its sizes, its themes and its escaping.

mod admin_overlays;
mod callers;
mod docs;
mod example_pane;
mod explaining;
mod explorer;
mod extra_panes;
mod fuzz;
mod graphs;
mod harness;
mod linked_panes;
mod monitor;
mod mouse;
mod phoenix;
mod queries;
mod remedies;
mod server_groups;

use ratatui::style::{Color, Modifier};
use unicode_width::UnicodeWidthStr;

use harness::Harness;

use super::context::Effect;
use super::panes::rows::pager::PageResult;
use super::panes::{self, PaneSpec};
use crate::client::{Error, Row};
use crate::config::Folders;
use crate::monitor::SampleData;

fn orders() -> Vec<Row> {
    let order = |key: &str, city: &str, total: i64| {
        let cells =
            [("d:city", 0, city.as_bytes()), ("d:total", 1_700_000_000_000, &total.to_be_bytes())];
        Row::of(key.as_bytes(), &cells)
    };
    vec![order("eu-4000-0017", "東京都港区", 1250), order("eu-4000-0018", "Oslo", 89)]
}

fn one_value(value: &[u8]) -> Harness {
    Harness::showing(vec![Row::of(b"k", &[("d:a", 1, value)])])
}

/// The keys that lead from the grid to each overlay and zoomed view, separated by commas.
const OTHER_VIEWS: &str = "1 z,2 z,4 z,4 enter,4 t,4 E,4 h,4 t h,1 a,1 a enter,4 a,: q u o t a s enter,space,?,:,enter,enter enter,e,d,/,ctrl-p,v,H,u,d enter w,d enter q,: c t x enter,: c o n n e c t enter,: d o c t o r enter,: c h e c k enter,: i n c i d e n t s enter";

fn focus_keys(panes: &'static [PaneSpec]) -> impl Iterator<Item = &'static str> {
    panes.iter().map(|pane| pane.focus.binding().default_keys)
}

/// Returns the keys that lead from the grid to each pane and overlay. A new pane is included
/// automatically.
fn all_views() -> impl Iterator<Item = &'static str> {
    focus_keys(panes::ALL).chain(OTHER_VIEWS.split(','))
}

#[test]
fn the_home_screen() {
    insta::assert_snapshot!(Harness::showing(orders()).screen());
}

#[test]
fn each_view_on_a_small_terminal() {
    let screens = [
        "1",
        "2",
        "3",
        "4",
        "enter",
        "l e ctrl-u 4 2",
        "l e ctrl-u 4 2 enter",
        "d j",
        "v",
        "/ e u - * space d :",
        "ctrl-p o r d",
    ]
    .map(|keys| {
        let mut harness = Harness::showing(orders());
        harness.size = (80, 24);
        harness.press(keys);
        harness.screen()
    });
    insta::assert_snapshot!(screens.join("\n"));
}

#[test]
fn dismissing_an_error_keeps_the_query() {
    let mut harness = Harness::showing(orders());
    harness.command("query eu-*");
    harness.give_rows(orders());
    harness.press("w");
    harness.expect("No edit is staged");
    harness.press("esc");
    harness.expect("shop:orders  eu-*");
    harness.press("esc");
    harness.expect_no("eu-*");
}

#[test]
fn in_ascii_mode_every_symbol_of_every_view_has_a_replacement() {
    for keys in all_views() {
        let mut harness = Harness::showing(orders().split_off(1));
        harness.press(keys);
        let unknowns = harness.screen().matches('?').count();
        harness.app.setup.config.ascii = true;
        let screen = harness.screen();
        assert!(screen.is_ascii() && screen.matches('?').count() == unknowns, "{keys}:\n{screen}");
    }
}

#[test]
fn a_theme_is_switched_live_and_saved_beside_the_comments() {
    let (home, mut harness) = (tempfile::tempdir().unwrap(), Harness::showing(orders()));
    let folders = Folders::under(home.path());
    std::fs::write(folders.config_file(), "# above\ntheme = 'dark' # beside\n").unwrap();
    harness.app.setup.config.folders = folders.clone();
    harness.command("theme ligth");
    harness.expect("`ligth` is not a theme: there are colourblind, dark, light, terminal");
    harness.command("theme light");
    assert_eq!(harness.draw()[(0, 0)].bg, Color::Rgb(0xFB, 0xFA, 0xF6));
    let Some(Effect::Save(store)) = harness.effects.pop() else { panic!("nothing is saved") };
    store(&folders).unwrap();
    let saved = std::fs::read_to_string(folders.config_file()).unwrap();
    assert_eq!(saved, "# above\ntheme = \"light\" # beside\n");
}

#[test]
fn an_empty_server_and_a_region_on_no_server_are_on_the_map() {
    let mut harness = Harness::showing(orders());
    harness.press("2 z G");
    for text in ["rs-3", "0 regions", "on no server", "◌", "(keys p to t) opening"] {
        harness.expect(text);
    }
}

#[test]
fn the_cursor_stays_on_its_server_when_the_list_is_sorted_again() {
    let mut harness = Harness::showing(orders());
    harness.press("4 s j");
    harness.expect("▌rs-2");
    harness.play(|cluster| {
        for _ in 0..3 {
            cluster.set_queue(1, 0, 1);
            cluster.set_queue(3, 500, 9000);
            cluster.advance(1);
        }
    });
    let screen = harness.screen();
    let queues = screen.split_once("RPC queues").unwrap().1;
    assert!(queues.find("rs-3") < queues.find("rs-1") && queues.contains("▌rs-2"), "{screen}");
}

#[test]
fn a_broken_escape_is_pointed_at_and_nothing_is_sent() {
    for typed in [r"ab\", r"ab\x", r"ab\x4", r"ab\xZZ"] {
        let mut harness = Harness::showing(orders());
        harness.press("f");
        typed.chars().for_each(|c| harness.press(&c.to_string()));
        harness.press("enter");
        harness.expect("bad escape at character 3");
        assert!(harness.jobs().is_empty());
    }
}

#[test]
fn a_late_reply_is_dropped() {
    let mut harness = Harness::showing(orders());
    harness.press("G g");
    harness.finish_job(harness.jobs()[0], harness.page(vec![Row::of(b"late", &[("d:a", 1, b"")])]));
    assert!(!harness.screen().contains("late"));
    harness.expect("reading");
}

#[test]
fn no_size_breaks_a_view_and_typed_text_survives() {
    for keys in all_views() {
        let mut harness = Harness::showing(orders());
        harness.press(keys);
        let is_typed_in = matches!(keys, ":" | "e" | "/" | "ctrl-p" | ": c o n n e c t enter");
        harness.paste("kept");
        for size in [(1, 1), (20, 4), (200, 3), (30, 8), (31, 100), (110, 30), (500, 200)] {
            harness.size = size;
            assert_eq!(harness.screen().lines().count(), usize::from(size.1));
        }
        assert_eq!(harness.screen().contains("kept"), is_typed_in, "{keys}");
        harness.size = (20, 4);
        harness.expect("Too small");
        harness.press(if keys == "d enter w" { "ctrl-c ctrl-c" } else { "ctrl-c" });
        assert!(matches!(harness.effects.last(), Some(Effect::Quit)));
    }
}

#[tokio::test]
async fn the_last_of_70_000_lines_can_be_reached() {
    let lines: Vec<_> = (1..=70_000).map(|number| format!("line {number}")).collect();
    let mut harness = one_value(lines.join("\n").as_bytes());
    harness.size = (500, 200);
    harness.press("enter enter");
    harness.run_local_jobs().await;
    harness.press("G");
    harness.expect("70000 line 70000");
    harness.press("esc e");
    harness.expect("too long to type here");
}

#[test]
fn wide_characters_keep_the_borders_in_line_and_are_erased_whole() {
    let mut harness = Harness::showing(orders());
    for width in 30..50 {
        harness.size = (width, 10);
        let screen = harness.screen();
        let mut framed = screen.lines().filter(|line| line.starts_with('│'));
        assert!(
            framed.all(|line| line.width() == usize::from(width) && line.ends_with('│')),
            "{screen}"
        );
    }
    harness.size = (80, 24);
    harness.press("e backspace backspace");
    harness.expect("value    東京都  ");
}

#[test]
fn control_bytes_in_data_and_errors_are_escaped() {
    let mut harness = one_value(b"a\tb\r\x1B[31m");
    for keys in ["3", "enter", "enter", "esc e"] {
        harness.press(keys);
        harness.expect(r"a\x09b\x0D\x1B[31m");
    }
    harness.press("esc esc r");
    let error = Error::Invalid("failed\n\tat Somewhere\x1B[2J".into());
    harness.finish_job(*harness.jobs().last().unwrap(), PageResult::Some(Err(error)));
    harness.expect(r"failed\x0A\x09at Somewhere\x1B[2J");
}

#[test]
fn extreme_timestamps_are_shown() {
    let cells = [("d:a", 0, &b""[..]), ("d:b", 1_700_000_000_000, b""), ("d:c", i64::MAX - 1, b"")];
    let mut harness = Harness::showing(vec![Row::of(b"k", &cells)]);
    harness.press("enter");
    for text in ["1970-01-01 00:00:00 UTC", "2023-11-14 22:13:20 UTC", "9223372036854775806"] {
        harness.expect(text);
    }
}

#[test]
fn the_default_theme_sets_no_background_and_everything_shows_without_colour() {
    let plain = Harness::showing(orders()).draw();
    assert!(plain.content.iter().all(|cell| cell.bg == Color::Reset));
    assert!(
        plain
            .content
            .iter()
            .filter(|cell| cell.symbol() == "東")
            .all(|cell| cell.modifier.contains(Modifier::REVERSED))
    );
    assert!(
        plain
            .content
            .iter()
            .filter(|cell| cell.symbol() == "O")
            .all(|cell| cell.fg == Color::Reset)
    );

    let mut harness = Harness::new(false);
    harness.give_rows(orders());
    harness.play(|cluster| {
        cluster.refuse_connections(2);
        cluster.send(SampleData::Status(Err(Error::NoMaster)));
    });
    assert!(harness.draw().content.iter().all(|cell| cell.fg == Color::Reset));
    for text in ["▌shop:orders", "! no answer from master", "! silent", "×", "1 down"] {
        harness.expect(text);
    }
}
