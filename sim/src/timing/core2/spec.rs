//! The parameters of the Core 2's pipeline.

use serde::Deserialize;

use super::predictor::Prediction;

#[derive(Clone, Debug, Deserialize)]
pub struct Spec {
    pub branch: Prediction,
}

impl Spec {
    pub fn checked(self) -> Result<Self, String> {
        self.branch.check()?;
        Ok(self)
    }
}
