//! Where an instruction is, for a reader.

use crate::symbols::{Name, SourceLine};

/// An address, with all that is known of where it is.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub address: u64,
    pub function: Option<&'a Name>,
    pub source: Option<&'a SourceLine>,
}

impl Place<'_> {
    /// `checksum (nic.c:52)`. The address stands in for what is not known.
    pub fn briefly(&self) -> String {
        let detail = self.source.map_or(format!("{:#x}", self.address), ToString::to_string);
        self.function.map_or(detail.clone(), |name| format!("{} ({detail})", name.short))
    }
}

impl std::fmt::Display for Place<'_> {
    /// Writes `0x100001a4 in checksum (nic.c:52)`, without the parts that are not known.
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:#x}", self.address)?;
        self.function.map_or(Ok(()), |name| write!(f, " in {}", name.short))?;
        self.source.map_or(Ok(()), |source| write!(f, " ({source})"))
    }
}
