//! Watches a run: shows its progress on a terminal, and stops it on Ctrl-C.

use std::cell::RefCell;
use std::io::{self, IsTerminal};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use porbeagle_sim::{Counts, Event, LoadError, Machine, Options, Program, Recording, Streams};

use crate::profile::INTERRUPTED;
use crate::wording::{brief, duration};

/// Progress appears once the guest has left the terminal alone for this long.
const PATIENCE: Duration = Duration::from_secs(1);

const REDRAWS_PER_SECOND: u8 = 5;

static STOP_WANTED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static PROGRESS: RefCell<Option<Progress>> = const { RefCell::new(None) };
}

pub fn run(
    program: &Program,
    machine: &Machine,
    mut options: Options,
    show_progress: bool,
) -> Result<Recording, LoadError> {
    // If no handler can be set, Ctrl-C still ends the process, only without a report.
    let _ = ctrlc::set_handler(|| {
        if STOP_WANTED.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    });
    if show_progress && io::stderr().is_terminal() {
        PROGRESS.set(Some(Progress::new(machine)));
        options.streams = Streams::Announce(|descriptor, bytes| {
            with_progress(|progress| progress.make_way(descriptor, bytes));
        });
    }
    let recording = porbeagle_sim::run(program, machine, &options, |totals| {
        with_progress(|progress| progress.show(totals));
        verdict()
    });
    PROGRESS.set(None);
    recording
}

/// Whether Ctrl-C has been pressed.
pub fn is_stop_wanted() -> bool {
    STOP_WANTED.load(Ordering::Relaxed)
}

/// What a run's monitor answers.
pub fn verdict() -> ControlFlow<()> {
    if is_stop_wanted() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

fn with_progress(action: impl FnOnce(&mut Progress)) {
    PROGRESS.with_borrow_mut(|progress| progress.as_mut().map(action));
}

/// A line of progress that shares the terminal with the guest.
struct Progress {
    /// Dropping it clears the line.
    bar: Option<ProgressBar>,
    began: Instant,
    /// When the guest last used the terminal. Absent while it has half a line there.
    idle_since: Option<Instant>,
    is_terminal: [bool; 3],
    megahertz: u64,
}

impl Progress {
    fn new(machine: &Machine) -> Self {
        let began = Instant::now();
        let is_terminal = [io::stdin().is_terminal(), io::stdout().is_terminal(), true];
        Self {
            bar: None,
            began,
            idle_since: Some(began),
            is_terminal,
            megahertz: machine.megahertz(),
        }
    }

    fn make_way(&mut self, descriptor: u8, bytes: &[u8]) {
        if self.is_terminal[usize::from(descriptor)] {
            self.bar = None;
            // A read ends with the echo of a newline.
            self.idle_since = bytes.last().is_none_or(|&last| last == b'\n').then(Instant::now);
        }
    }

    fn show(&mut self, totals: &Counts) {
        if self.idle_since.is_none_or(|since| since.elapsed() < PATIENCE) {
            return;
        }
        let instructions = totals[Event::Instructions];
        let rate = brief((instructions as f64 / self.began.elapsed().as_secs_f64()) as u64);
        let time = match totals[Event::Cycles] {
            0 => String::new(),
            cycles => format!(", {} simulated", duration(cycles, self.megahertz)),
        };
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{wide_msg:.dim}");
            ProgressBar::with_draw_target(
                None,
                ProgressDrawTarget::stderr_with_hz(REDRAWS_PER_SECOND),
            )
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear)
        });
        let instructions = brief(instructions);
        bar.set_message(format!(
            "{instructions} instructions ({rate}/s){time}. Ctrl-C stops and reports."
        ));
    }
}
