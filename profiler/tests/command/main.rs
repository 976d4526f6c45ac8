//! The `porbeagle` command, as its users run it.

mod advice;
mod analyze;
mod annotate;
mod bad_input;
mod chud;
mod compiled;
mod core2;
mod course;
mod diff;
mod endings;
mod fuzz;
#[cfg(unix)]
mod heap;
mod installing;
mod isa;
mod json;
#[cfg(unix)]
mod libraries;
mod libsystem;
mod limits;
mod machines;
mod macho;
mod manual;
mod mark;
mod memcpy;
mod memory;
mod memory_advice;
mod merge;
mod objects;
mod output;
mod page;
mod pipeline;
mod pipeline_advice;
mod repeatability;
mod replay;
#[cfg(unix)]
mod sandbox;
mod saved;
mod source_text;
mod study;
mod support;
mod sweep;
mod symbols;
mod system_trace;
mod text;
mod views;
mod what_if;
