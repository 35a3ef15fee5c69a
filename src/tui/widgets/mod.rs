//! Small parts that panes and overlays draw with.

mod cells;
mod charts;
mod column_layout;
mod field;
mod graph;
mod list;
mod moment;
mod panel;
mod readings;
mod report;
mod text;
mod value;

pub use cells::CellListLayout;
pub use charts::{bar, gauge, peak, sparkline};
pub use column_layout::{ColumnLayout, ListColumn};
pub use field::TextField;
pub use graph::GraphCursor;
pub use list::{Scroll, marker};
pub use moment::{EVENT_KINDS, describe_moment, event_mark, events_of};
pub use panel::{centred, draw_legend, draw_message, draw_panel, split_bottom};
pub use readings::{condition_mark, fraction, freshness, server_condition, value};
pub use report::{Report, ReportView};
pub use text::{common_prefix, draw_line, draw_lines, fit, fit_right, line_breaks, truncate, wrap};
pub use value::{cell_text, value_text};
