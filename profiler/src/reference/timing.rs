//! A form's figures on a machine, and which of them rest on estimates.

use porbeagle_sim::{Figures, Machine, Origin, Trait};

use super::Form;

#[derive(PartialEq)]
pub struct Timing {
    pub figures: Figures,
    /// Each estimated parameter that the figures depend on, with the reason for its value.
    pub estimates: Vec<(String, String)>,
}

impl Timing {
    pub fn is_estimate(&self) -> bool {
        !self.estimates.is_empty() || self.figures.traits.contains(&Trait::Estimated)
    }
}

pub struct Timer {
    pub machine: Machine,
    /// For each estimated time, the machine with a cycle added to it. If that changes an
    /// instruction's figures, they depend on the estimate.
    nudged: Vec<((String, String), Machine)>,
}

impl Timer {
    pub fn new(machine: Machine) -> Self {
        let nudged = machine.parameters().filter_map(|parameter| {
            let Origin::Estimate(reason) = parameter.origin() else { return None };
            let key = parameter.key();
            let is_time = key.starts_with("timing.") || key == "l1d.latency";
            let more = parameter.value().parse::<u64>().ok().filter(|_| is_time)? + 1;
            let changed = machine.clone().with([(key, more.to_string().as_str())]).ok()?;
            Some(((key.into(), reason.clone()), changed))
        });
        Self { nudged: nudged.collect(), machine }
    }

    /// Absent if the form is not simulated.
    pub fn time(&self, form: &Form) -> Option<Timing> {
        let is_64_bit = form.only_in_bits != Some(32);
        let on = |machine: &Machine| machine.figures(0, &form.bytes, is_64_bit).into_iter().next();
        let figures = on(&self.machine).filter(|_| form.is_simulated)?;
        let moved =
            self.nudged.iter().filter(|(_, machine)| on(machine).as_ref() != Some(&figures));
        Some(Timing { estimates: moved.map(|(estimate, _)| estimate.clone()).collect(), figures })
    }
}
