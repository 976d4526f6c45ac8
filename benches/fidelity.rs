//! Guest instructions a second at each fidelity, on four kinds of work. Compare the rows of one
//! run with each other, not with another host's.

use std::ops::ControlFlow;

use criterion::{Criterion, Throughput};
use porbeagle_sim::{Ending, Event, Fidelity, InstructionSet, Machine, Options, Program};

const GUESTS: [(&str, &str); 4] = [
    ("branches", include_str!("guests/branches.s")),
    ("misses", include_str!("guests/misses.s")),
    ("float", include_str!("guests/float.s")),
    ("vector", include_str!("guests/vector.s")),
];

const FIDELITIES: [(&str, Fidelity); 3] =
    [("count", Fidelity::Count), ("cache", Fidelity::Cache), ("cycle", Fidelity::Cycle)];

/// Returns the instructions that it ran.
fn run(program: &Program, machine: &Machine, fidelity: Fidelity) -> u64 {
    let mut options = Options::default();
    options.fidelity = fidelity;
    let recording = porbeagle_sim::run(program, machine, &options, |_| ControlFlow::Continue(()))
        .expect("the guest starts");
    assert_eq!(recording.ending, Ending::Exited(0));
    recording.totals[Event::Instructions]
}

fn main() {
    let mut criterion = Criterion::default().sample_size(10).configure_from_args();
    for names in Machine::built_in_names() {
        let machine = Machine::built_in(names[0]).expect("the machine is built in");
        if machine.instruction_set() != InstructionSet::PowerPc {
            continue;
        }
        for (name, source) in GUESTS {
            let program =
                Program::from_bytes("guest.s", source.into()).expect("the guest assembles");
            let mut group = criterion.benchmark_group(format!("{}/{name}", machine.name()));
            group.throughput(Throughput::Elements(run(&program, &machine, Fidelity::Count)));
            for (label, fidelity) in FIDELITIES {
                group.bench_function(label, |bencher| {
                    bencher.iter(|| run(&program, &machine, fidelity))
                });
            }
        }
    }
    criterion.final_summary();
}
