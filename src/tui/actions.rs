//! The one table of actions. Keys, hints, help and the key reference all come from it.

use std::collections::{BTreeMap, HashMap};

use super::key::Key;

macro_rules! scopes {
    ($($scope:ident),* $(,)?) => {
        /// What has the keyboard.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Scope {
            $($scope,)*
        }

        const ALL: &[Scope] = &[$($scope,)*];
    };
}

// The groups below are runs of this list.
scopes! {
    Tables, Regions, Rows, Queues, Calls, Top, Heat, Health,
    Evidence, Charts,
    Menu, Inspector, History, Viewer, Review, Help,
    // Text is typed in these, or a yes or a no. A stake is a confirmation that needs a name.
    Prompt, Query, Finder, Form, Editor, Confirmation, Leaving, Stake,
}

use Scope::*;

pub const PANES: &[Scope] = ALL.split_at(Evidence as usize).0;
/// The panes that share the screen. Each of the others has it alone.
pub const HOME: &[Scope] = ALL.split_at(Calls as usize).0;
const WINDOWS: &[Scope] = LISTS.split_at(PANES.len()).1;
/// Those that show the cluster at a time.
const MONITORS: &[Scope] = ALL.split_at(Menu as usize).0;
const LISTS: &[Scope] = ALL.split_at(Prompt as usize).0;
const CELLS: &[Scope] = &[Rows, Inspector];
const VALUES: &[Scope] = &[Rows, Inspector, History, Viewer];
const EDITING: &[Scope] = &[Tables, Rows, Inspector, History];

pub struct Binding {
    pub action: Action,
    /// As the config file calls it.
    pub name: &'static str,
    pub scopes: &'static [Scope],
    pub default_keys: &'static str,
    /// For the bottom line; empty if it is not worth the room.
    pub hint: &'static str,
    pub help: &'static str,
}

macro_rules! actions {
    ($($action:ident $name:literal $scopes:expr, $keys:literal, $hint:literal, $help:literal;)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
        pub enum Action {
            $($action,)*
        }

        pub const BINDINGS: &[Binding] = &[$(Binding {
            action: Action::$action,
            name: $name,
            scopes: $scopes,
            default_keys: $keys,
            hint: $hint,
            help: $help,
        },)*];
    };
}

actions! {
    Browse "browse" &[Tables, Regions, Heat], "enter", "rows", "show its rows";
    FilterTables "filter_tables" &[Tables], "/", "filter", "filter by name";
    Schema "schema" &[Tables], "s", "schema", "show the schema";
    Metric "metric" &[Regions, Heat], "m", "metric", "shade by the next metric";
    Closer "closer" &[Regions, Heat], "+ =", "closer", "fewer regions to a tile";
    Farther "farther" &[Regions, Heat], "-", "", "more regions to a tile";
    ShowQueues "show_queues" &[Regions], "o", "server", "show this server's queues";
    Details "details" &[Queues], "enter", "", "the evidence, or else the running calls";
    ShowEvidence "evidence" &[Queues], "e", "evidence", "the evidence for its last verdict";
    ShowCalls "calls_of" &[Queues, Evidence], "c", "calls", "its running calls";
    ShowCharts "charts" &[Queues, Calls, Evidence], "t", "charts", "each of its figures over time";
    Sort "sort" &[Queues, Regions], "s", "sort", "sort by name or worst first";
    ShowRegions "show_regions" &[Queues], "o", "regions", "show this server's regions";
    Open "open" &[Calls, Top, Health, Evidence, Menu], "enter", "open", "go to what the line names";
    AllServers "all_servers" &[Calls], "A", "all servers", "all servers, or one";
    Window "window" &[Calls], "w", "window", "rank the last 5, 15 or 60 seconds";
    NextServer "next_server" &[Calls, Charts], "] n", "next server", "next server";
    PreviousServer "previous_server" &[Calls, Charts], "[ p", "", "previous server";
    NextTable "next_table" &[Heat], "] n", "next table", "next table";
    PreviousTable "previous_table" &[Heat], "[ p", "", "previous table";
    Mode "mode" &[Top], "m", "mode", "by region, table, namespace, server, user, client";
    SortRight "sort_right" &[Top], "s right l", "sort", "sort by the next column";
    SortLeft "sort_left" &[Top], "S left h", "", "sort by the previous column";
    Reverse "reverse" &[Top], "r", "reverse", "reverse the order";
    FilterTop "filter_top" &[Top], "/", "filter", "filter, such as req/s>100";
    Fields "fields" &[Top], "f", "fields", "choose the columns";
    Admin "admin" &[Tables, Regions, Queues, Top, Heat], "a", "act", "move, split, compact, drain, drop and more";

    Inspect "inspect" &[Rows], "enter", "inspect", "list the row's cells";
    ViewSelected "view_selected" &[Inspector, History], "enter", "view", "view the whole value";
    AskQuery "query" &[Rows], "/", "query", "keys, comparisons, filters or a shell command";
    GoTo "go_to" CELLS, "f", "go to", "go to a key; in a row, to a column";
    Find "find" &[Viewer], "/", "search", "search the value";
    FindNext "find_next" &[Viewer], "n", "next", "next match";
    FindPrevious "find_previous" &[Viewer], "N", "", "previous match";
    Lens "lens" VALUES, "x", "lens", "read through the next lens";
    Exact "exact" VALUES, "X", "bytes", "the exact bytes, or back";
    ShowHistory "history" CELLS, "H", "history", "the cell's versions, and what hides them";
    AsOf "as_of" &[History], "t", "table as of", "the table as it was at this time";
    Edit "edit" &[Rows, Inspector, Review], "e", "edit", "edit the cell";
    Add "add" CELLS, "a", "add", "add a cell or a row";
    Delete "delete" &[Rows, Inspector, History], "d", "delete", "delete a version, column, family or row";
    Increment "increment" CELLS, "i", "", "add to a counter";
    Mark "mark" &[Rows], "m", "", "mark the row for deleting";
    ReviewEdits "review" EDITING, "w", "", "review and commit the staged edits";
    Undo "undo" EDITING, "u", "", "the journal, to undo a commit";
    ViewValue "view_value" &[Rows], "V", "", "view the whole value";
    Shape "shape" &[Rows], "v", "", "a grid or a list of cells";
    KeyLayout "key_layout" &[Rows], "L", "", "split the keys into parts";
    Pin "pin" &[Rows], "P", "", "pin the column, or let it scroll";
    Hide "hide" &[Rows], "-", "", "hide the column";
    Unhide "unhide" &[Rows], "+ =", "", "show the hidden columns";
    NextPage "next_page" &[Rows], "] n", "", "next page, or search on";
    PreviousPage "previous_page" &[Rows], "[ p", "", "previous page";
    Caching "caching" &[Rows], "c", "", "set the rows per page and call";
    Batch "batch" &[Rows], "b", "", "set the cells per piece of a row";
    Locate "locate" &[Rows], "o", "", "show the row's region and server";
    Refresh "refresh" &[Rows, Inspector, History], "r", "", "read again";
    Save "save" &[Viewer], "s", "save", "save the exact bytes to a file";
    Copy "copy" &[Tables, Regions, Rows, Queues, Top, Inspector], "y", "copy", "copy its name or key";
    CopyValue "copy_value" VALUES, "Y", "", "copy the value";

    Submit "submit" &[Prompt, Query, Finder, Form, Stake], "enter", "go", "accept what was typed";
    Complete "complete" &[Prompt, Query], "tab", "complete", "complete a name";
    Earlier "earlier" &[Query, Finder], "up", "", "the earlier query, or the line above";
    Later "later" &[Query, Finder], "down", "", "the later query, or the line below";
    CopyShell "copy_for_shell" &[Query], "ctrl-y", "copy for hbase shell", "copy as an HBase shell command";
    CopyCommand "copy_command" &[Query], "ctrl-o", "for spyhop", "copy as a spyhop command";
    Stage "stage" &[Editor], "enter", "stage", "stage the change";
    NextField "next_field" &[Editor], "tab", "next field", "next field";
    PreviousField "previous_field" &[Editor], "shift-tab", "", "previous field";
    Encoding "encoding" &[Editor], "ctrl-l", "lens", "type through the next lens";
    External "external_editor" &[Editor], "ctrl-e", "$EDITOR", "edit the value in $EDITOR";
    FromFile "from_file" &[Editor], "ctrl-o", "file", "take the value from a file";
    NewLine "new_line" &[Editor], "alt-enter ctrl-j", "new line", "break the line";
    Confirm "confirm" &[Confirmation, Leaving, Review], "y", "yes", "make the change";
    Decline "decline" &[Confirmation, Leaving, Review], "n", "no", "do not";
    Unstage "unstage" &[Review], "d", "drop", "drop the staged edit";
    Accept "accept" &[Review], "r", "", "write over what has changed in the row";
    Snapshot "snapshot" &[Stake], "tab", "", "take a snapshot first, or do not";

    Up "up" LISTS, "up k", "", "up";
    Down "down" LISTS, "down j", "", "down";
    Left "left" &[Regions, Rows, Heat], "left h", "", "left";
    Right "right" &[Regions, Rows, Heat], "right l", "", "right";
    ScreenUp "screen_up" LISTS, "pgup ctrl-b", "", "a screen up";
    ScreenDown "screen_down" LISTS, "pgdn ctrl-f", "", "a screen down";
    Top "top" LISTS, "g home", "", "to the start";
    Bottom "bottom" LISTS, "G end", "", "to the end";

    Freeze "freeze" MONITORS, "space", "", "freeze or go on; in a replay, pause or play";
    SecondBack "second_back" MONITORS, ",", "", "a second back";
    SecondOn "second_on" MONITORS, ".", "", "a second on";
    LeapBack "leap_back" MONITORS, "<", "", "30 seconds back";
    LeapOn "leap_on" MONITORS, ">", "", "30 seconds on";
    Slower "slower" MONITORS, "{", "", "replay more slowly";
    Faster "faster" MONITORS, "}", "", "replay faster";

    NextPane "next_pane" PANES, "tab", "", "next pane";
    PreviousPane "previous_pane" PANES, "shift-tab", "", "previous pane";
    FocusTables "tables" PANES, "1", "", "tables";
    FocusRegions "regions" PANES, "2", "", "regions";
    FocusRows "rows" PANES, "3", "", "rows";
    FocusQueues "queues" PANES, "4", "", "RPC queues";
    FocusCalls "calls" PANES, "5", "", "running calls and handler time";
    FocusTop "busiest" PANES, "6", "", "top";
    FocusHeat "heat" PANES, "7", "", "heat map";
    FocusHealth "health" PANES, "8", "", "cluster health";
    Zoom "zoom" HOME, "z", "zoom", "zoom the pane in or out";
    Jump "jump" PANES, "ctrl-p", "", "find a table, server, region or command";
    CommandLine "command" LISTS, ":", "command", "type a command";
    ShowHelp "help" ALL.split_at(Help as usize).0, "?", "", "this help";
    Back "back" ALL, "esc", "back", "cancel, or go back";
    Close "close" WINDOWS, "q", "", "close a window";
    Quit "quit" PANES, "q", "quit", "quit";
    ForceQuit "force_quit" ALL, "ctrl-c", "", "quit from anywhere";
}

pub struct Keymap {
    actions: HashMap<(Scope, Key), &'static Binding>,
    keys: HashMap<Action, Vec<Key>>,
}

impl Keymap {
    /// `remapped` replaces the keys of the actions that it names. A mistake comes with its action.
    pub fn new(remapped: &BTreeMap<String, Vec<String>>) -> Result<Self, (String, String)> {
        let is_known = |name: &&String| BINDINGS.iter().any(|binding| binding.name == *name);
        if let Some(name) = remapped.keys().find(|name| !is_known(name)) {
            return Err((name.clone(), format!("`{name}` is not an action")));
        }
        let mut keymap = Self { actions: HashMap::new(), keys: HashMap::new() };
        for binding in BINDINGS {
            let keys: Vec<Key> = match remapped.get(binding.name) {
                Some(keys) => keys.iter().map(|key| key.parse()).collect::<Result<_, _>>(),
                None => binding.default_keys.split(' ').map(str::parse).collect(),
            }
            .map_err(|cause| (binding.name.into(), cause))?;
            for (&scope, &key) in
                binding.scopes.iter().flat_map(|s| keys.iter().map(move |k| (s, k)))
            {
                let other = keymap.actions.insert((scope, key), binding);
                if let Some(other) = other.filter(|other| other.action != binding.action) {
                    let [first, second] = [other.name, binding.name];
                    let moved = if remapped.contains_key(second) { second } else { first };
                    return Err((
                        moved.into(),
                        format!("{key} would mean both `{first}` and `{second}`"),
                    ));
                }
            }
            keymap.keys.insert(binding.action, keys);
        }
        Ok(keymap)
    }

    pub fn action(&self, scope: Scope, key: Key) -> Option<Action> {
        self.actions.get(&(scope, key)).map(|binding| binding.action)
    }

    pub fn keys(&self, action: Action) -> Vec<String> {
        self.keys.get(&action).into_iter().flatten().map(Key::to_string).collect()
    }

    /// The key to name in a hint.
    pub fn key(&self, action: Action) -> String {
        self.keys(action).into_iter().next().unwrap_or_default()
    }
}

#[cfg(test)]
impl Binding {
    /// For the key reference.
    pub fn places(&self) -> String {
        match self.scopes {
            scopes if scopes == ALL => "everywhere".into(),
            scopes if scopes == WINDOWS => "windows".into(),
            scopes if scopes.len() > MONITORS.len() => "lists".into(),
            scopes if scopes == MONITORS => "panes, evidence, charts".into(),
            scopes if scopes == PANES => "panes".into(),
            scopes => format!("{scopes:?}").replace(['[', ']'], "").to_lowercase(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remap(name: &str, key: &str) -> Result<Keymap, String> {
        Keymap::new(&[(name.into(), vec![key.into()])].into()).map_err(|(_, cause)| cause)
    }

    #[test]
    fn a_remapped_key_replaces_the_default() {
        let keymap = remap("delete", "ctrl-d").unwrap();
        assert_eq!(keymap.action(Rows, "ctrl-d".parse().unwrap()), Some(Action::Delete));
        assert_eq!(keymap.action(Rows, "d".parse().unwrap()), None);
    }

    #[test]
    fn clashes_and_typos_are_named() {
        assert_eq!(remap("delete", "j").err().unwrap(), "j would mean both `delete` and `down`");
        assert!(remap("delet", "j").err().unwrap().contains("`delet` is not an action"));
        assert!(remap("delete", "hyper-j").err().unwrap().contains("is not a key"));
    }
}
