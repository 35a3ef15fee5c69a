//! Apache Phoenix: reads a table's schema from its catalog, and says what a change made through
//! HBase means for it.

mod catalog;
mod schema;
mod statement;
mod warnings;

pub use catalog::{
    describe, describe_quickly, find, has_marker, is_catalog, is_system_table, table_of_view,
};
pub use statement::{RowChange, statement};
pub use warnings::{ChangePurpose, change_warning, write_warning};
