//! Intel's Core 2.

mod predictor;
mod spec;

pub use predictor::Predictor;
pub use spec::Spec;
