//! A profile and its advice, as text or a page for people, or JSON for programs.

pub mod analysis;
pub mod diff;
pub mod html;
pub mod json;
pub mod ladder;
pub mod listing;
pub mod pipeline;
pub mod reference;
pub mod sweep;
pub mod system;
pub mod text;
pub mod view;
