//! Views as text, and exports for other tools.

mod callgrind;
mod data;
mod folded;
mod text;

use crate::view::Omission;
pub use callgrind::callgrind;
pub use data::{cell, csv, json};
pub use folded::folded;
pub use text::text;

fn omission(reason: Omission) -> &'static str {
    match reason {
        Omission::Filtered => "filtered out",
        Omission::Removed => "on removed paths",
        Omission::Unfocused => "outside the focus",
    }
}
