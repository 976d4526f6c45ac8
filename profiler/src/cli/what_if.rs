//! `--what-if`.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish};
use porbeagle_sim::{Ending, Fidelity, Journal, Journalling, Machine, Options, Program, Readings};

use super::{Failure, watch};
use crate::advice;
use crate::profile::Profile;
use crate::what_if::Rerun;
use crate::wording::counted;

pub struct WhatIf {
    options: Options,
    journal: Journal,
}

impl WhatIf {
    /// Makes the run that has these options keep what it takes to repeat it.
    pub fn prepare(options: &mut Options) -> Result<Self, Failure> {
        if options.fidelity != Fidelity::Cycle {
            return Err(Failure::usage("--what-if measures cycles: use --fidelity cycle"));
        }
        let what_if = Self { options: options.clone(), journal: Journal::default() };
        (options.journal, options.keep_readings) =
            (Journalling::Record(what_if.journal.clone()), true);
        Ok(what_if)
    }

    /// Tries the fixes of the first `top` advisories, and puts what it finds in `profile`.
    pub fn measure(
        self,
        profile: &mut Profile,
        (program, machine): (&Program, &Machine),
        readings: Option<Readings>,
        top: usize,
        show_progress: bool,
    ) {
        let Self { options, journal } = self;
        let advice = advice::advise(profile, profile.mode);
        let fixable = Vec::from_iter(advice.iter().take(top).filter(|it| it.fix.is_some()));
        let (trials, why) = match readings.filter(|_| journal.is_complete()) {
            _ if profile.ending == Ending::Interrupted => {
                (Vec::new(), Some("nothing: the run was interrupted".into()))
            }
            _ if fixable.is_empty() => {
                (Vec::new(), Some("nothing: no advisory has a fix that can be timed".into()))
            }
            None => (
                Vec::new(),
                Some(
                    "nothing: the program read too much to be repeated. Give it less input".into(),
                ),
            ),
            Some(readings) => {
                let bar =
                    if show_progress { ProgressBar::new_spinner() } else { ProgressBar::hidden() };
                let message = format!(
                    "Timing {} again. Ctrl-C stops and reports.",
                    counted(fixable.len() as u64, "run")
                );
                let bar = bar.with_message(message).with_finish(ProgressFinish::AndClear);
                bar.enable_steady_tick(Duration::from_millis(200));
                let rerun = Rerun { program, machine, options, journal, readings };
                let trials = rerun.measure(profile, &fixable, watch::is_stop_wanted);
                let cause = if watch::is_stop_wanted() {
                    "were interrupted"
                } else {
                    "did not take the run's path"
                };
                let why = format!(
                    "{} of {} fixes: the other experiments {cause}",
                    trials.len(),
                    fixable.len()
                );
                let why = (trials.len() < fixable.len()).then_some(why);
                (trials, why)
            }
        };
        profile.amend(trials, Vec::from_iter(why.map(|why| format!("--what-if measured {why}."))));
    }
}
