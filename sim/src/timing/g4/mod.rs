//! The MPC7450 family.

mod spec;

pub use spec::Spec;
