//! Version 4 of the Kanata log, which the Konata viewer reads. Its fields are separated by tabs, time
//! only goes forward, and instructions are numbered in the order in which they first appear.

use std::fmt::Write;

use super::stages;
use crate::pipeline::View;
use crate::report::text::printable;
use crate::wording;

pub fn render(view: &View) -> String {
    // A row must appear before all later ones, though a trap's earlier stages are not known.
    let mut appears = Vec::from_iter(view.rows.iter().map(|it| stages::events(&it.timed)[0]));
    for later in (1..appears.len()).rev() {
        appears[later - 1] = appears[later - 1].min(appears[later]);
    }
    let mut commands = Vec::<(u64, String)>::new();
    for (id, row) in view.rows.iter().enumerate() {
        let instruction = &view.instructions[row.instruction];
        let mut add = |cycle, command: String| commands.push((cycle, command));
        add(appears[id], format!("I\t{id}\t{id}\t0"));
        add(
            appears[id],
            format!("L\t{id}\t0\t{:08x}: {}", instruction.address, printable(&instruction.text)),
        );
        let charges = row.timed.cycles.into_iter().filter(|(_, cycles)| *cycles > 0);
        let charges = charges.map(|(cause, cycles)| {
            format!("{} {}", wording::counted(cycles.into(), "cycle"), wording::cause(cause))
        });
        let units = Some(instruction.figures.units.join(" ")).filter(|it| !it.is_empty());
        let details = Vec::from_iter(units.into_iter().chain(charges));
        if !details.is_empty() {
            add(appears[id], format!("L\t{id}\t1\t{}", details.join("; ")));
        }

        let (events, spans) = (stages::events(&row.timed), stages::spans(view, row));
        for (cycles, stage) in spans {
            let (_, name, _) = stage.spelling();
            add(cycles.start, format!("S\t{id}\t0\t{name}"));
            add(cycles.end, format!("E\t{id}\t0\t{name}"));
        }
        for producer in &row.producers {
            add(row.timed.started, format!("W\t{id}\t{producer}\t0"));
        }
        add(events[events.len() - 1] + 1, format!("R\t{id}\t{id}\t0"));
    }
    commands.sort_by_key(|(cycle, _)| *cycle);

    let mut now = commands.first().map_or(0, |(cycle, _)| *cycle);
    let mut log = format!("Kanata\t0004\nC=\t{now}\n");
    for (cycle, command) in commands {
        if cycle > now {
            let _ = writeln!(log, "C\t{}", cycle - now);
        }
        let _ = writeln!(log, "{command}");
        now = cycle;
    }
    log
}
