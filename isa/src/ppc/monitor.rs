//! The registers of the performance monitor. Their values depend on time, so they live with whoever
//! keeps it; an instruction only exchanges one value with them.

use super::Trap;

/// Which set of monitor registers a processor has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Four counters.
    G7400,
    /// Six counters.
    G7450,
    /// Eight counters, under other numbers than a G4's.
    G970,
}

/// One of the monitor's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Register {
    /// Freezing, overflow, and the events of the first two counters.
    Mmcr0,
    /// The events of the other counters.
    Mmcr1,
    /// A G4's threshold scale.
    Mmcr2,
    /// The 970's sampling controls.
    Mmcra,
    /// A counter. PMC1 is 0.
    Pmc(usize),
    /// The sampled instruction's address.
    Siar,
    /// The 970's sampled data address.
    Sdar,
    /// A G4's breakpoint address mask.
    Bamr,
}

/// A register's read-only alias for user code has the same number without this bit.
const SUPERVISOR: u32 = 0x10;

impl Layout {
    /// The register that an SPR number reads.
    pub fn register(self, number: u32) -> Option<Register> {
        use Layout::{G970, G7400, G7450};
        Some(match (self, number | SUPERVISOR) {
            (G7400 | G7450, 944) => Register::Mmcr2,
            (G7450, pmc @ 945..=946) => Register::Pmc(pmc as usize - 945 + 4),
            (G7400, 951) => Register::Bamr,
            (G7450, 951) if number == 951 => Register::Bamr,
            (G7400 | G7450, 952) | (G970, 795) => Register::Mmcr0,
            (G7400 | G7450, pmc @ 953..=954) => Register::Pmc(pmc as usize - 953),
            (G7400 | G7450, 955) | (G970, 796) => Register::Siar,
            (G7400 | G7450, 956) | (G970, 798) => Register::Mmcr1,
            (G7400 | G7450, pmc @ 957..=958) => Register::Pmc(pmc as usize - 957 + 2),
            (G970, 786) => Register::Mmcra,
            (G970, pmc @ 787..=794) => Register::Pmc(pmc as usize - 787),
            (G970, 797) => Register::Sdar,
            _ => return None,
        })
    }
}

/// Whether this SPR is in the monitor of any processor.
pub(super) fn is_known(number: u32) -> bool {
    [Layout::G7400, Layout::G7450, Layout::G970].iter().any(|cpu| cpu.register(number).is_some())
}

/// What passes between instructions and the monitor.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The registers that exist.
    pub layout: Layout,
    /// What `mfspr` reads. The monitor sets it beforehand.
    pub value: u64,
    /// What `mtspr` wrote, until the monitor takes it.
    pub written: Option<(Register, u64)>,
}

impl Exchange {
    pub(super) fn new(bits64: bool) -> Self {
        Self { layout: if bits64 { Layout::G970 } else { Layout::G7450 }, value: 0, written: None }
    }

    fn find(&self, number: u32) -> Result<Register, Trap> {
        let absent = || if is_known(number) { Trap::Illegal } else { Trap::Unsupported };
        self.layout.register(number).ok_or_else(absent)
    }

    #[cold]
    pub(super) fn read(&self, number: u32) -> Result<u64, Trap> {
        self.find(number).map(|_| self.value)
    }

    #[cold]
    pub(super) fn write(&mut self, number: u32, value: u64) -> Result<(), Trap> {
        let register = self.find(number)?;
        if number & SUPERVISOR == 0 {
            return Err(Trap::Illegal);
        }
        let is_wide =
            self.layout == Layout::G970 && !matches!(register, Register::Mmcr0 | Register::Pmc(_));
        self.written = Some((register, if is_wide { value } else { value & 0xffff_ffff }));
        Ok(())
    }
}
