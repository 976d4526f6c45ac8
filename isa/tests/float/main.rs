//! The soft-float core, its host fast path, and PowerPC's scalar floating-point instructions.

#[path = "../support/mod.rs"]
mod support;

mod awkward;
mod fast_path;
mod soft_float;
mod vectors;
