//! The pages and pictures that come from the program, held against it.

use super::harness::Harness;
use super::orders;
use crate::tui::actions::BINDINGS;
use crate::tui::command_line::TYPED;

const INTRO: &str = "# Keys and commands

Generated from the program. `?` lists those that work where you are. The last column is the name to
use under `[keys]` in the [config file](configuration.md).

| Keys | Where | Does | Name |
|---|---|---|---|
";

#[test]
fn the_key_reference_lists_every_action_and_command_as_it_is() {
    let keys = BINDINGS.iter().map(|binding| {
        let (keys, places) = (binding.default_keys.replace(' ', "` `"), binding.places());
        format!("| `{keys}` | {places} | {} | `{}` |\n", binding.help, binding.name)
    });
    let commands = TYPED.iter().map(|(usage, help, _)| format!("| `:{usage}` | {help} |\n"));
    let heading =
        "\n## Commands\n\nTab completes them.\n\n| Command | Does |\n|---|---|\n".to_owned();
    let page: String =
        [INTRO.into()].into_iter().chain(keys).chain([heading]).chain(commands).collect();
    crate::expect_page("docs/keys.md", &page);
}

/// The figures come from a live cluster, so what is compared is the frame around them.
#[test]
fn each_screenshot_has_the_tabs_titles_and_keys_of_today() {
    for (name, keys, title) in [
        ("demo", "4", " 4 RPC queues "),
        ("home", "3", " 2 Regions by server "),
        ("light", "3", " 1 Tables "),
        ("regions", "2 z", " 2 Regions by server "),
        ("queues", "4 z", " 4 RPC queues "),
        ("evidence", "4 enter", " Evidence "),
        ("history", "z H", " History "),
        ("edit", "z d enter w", " Review "),
        ("query", "z /", " Query "),
    ] {
        let picture = std::fs::read_to_string(format!(
            "{}/screenshots/{name}.svg",
            env!("CARGO_MANIFEST_DIR")
        ));
        let picture = picture.unwrap();
        let shown = picture.split_once("<desc>").unwrap().1.split_once("</desc>").unwrap().0;
        let mut harness = Harness::showing(orders());
        harness.size = (136, 36);
        harness.press(keys);
        let screen = harness.screen();
        let frame = |text: &str| {
            let line = |at| text.lines().nth(at).unwrap().trim_end().to_owned();
            (line(1), line(35), text.contains(title))
        };
        assert!(screen.contains(title), "{screen}");
        assert_eq!(frame(shown), frame(&screen), "{name}.svg is out of date: see CONTRIBUTING.md");
    }
}
