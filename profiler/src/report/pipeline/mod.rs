//! The pipeline view, for a terminal, for programs and for Konata.

mod chart;
pub mod json;
pub mod konata;
pub mod stages;
pub mod verdict;

use std::cmp::Reverse;

use crate::pipeline::{Bottleneck, Measure, Resource, Subject, View};
use crate::profile::Profile;
use crate::report::text::{ACCENT, FAINT, PLAIN, Page, STRONG, WARNING, bar};
use crate::wording::{self, counted, exact, percent, ratio};

const BAR_WIDTH: usize = 16;

pub fn render(profile: &Profile, function: Option<&str>, view: &View, width: usize) -> String {
    let (mut page, machine, measure) = (Page::new(width), &profile.machine, &view.measure);
    let function = function.map_or(String::new(), |name| format!("{name} in "));
    page.blank();
    let title = format!("{function}{} on {}", profile.program, machine.description);
    page.paragraph((PLAIN, ""), (STRONG, &title));
    let settings = Vec::from_iter(machine.settings.iter().map(|(key, it)| format!("{key}={it}")));
    let changed = (!settings.is_empty()).then(|| format!("Changed: {}.", settings.join(", ")));
    let remarks = changed.into_iter().chain([subject(view) + &cut(view)]).chain(view.notes.clone());
    page.paragraph((PLAIN, ""), (PLAIN, &Vec::from_iter(remarks).join(" ")));

    page.blank();
    let (cycles, instructions) = (measure.cycles(), measure.instructions);
    let cost = match measure.iterations {
        Some(_) => format!("{:.2} cycles per iteration", measure.each(cycles)),
        None => counted(cycles, "cycle"),
    };
    let rate = format!(
        "{}, {:.2} per cycle",
        verdict::so_many(measure.each(instructions), "instruction"),
        ratio(instructions, cycles)
    );
    page.paragraph((STRONG, &format!("{cost}: ")), (PLAIN, &rate));
    page.paragraph((WARNING, "Bottleneck: "), (PLAIN, &verdict::of(view)));
    chart::draw(&mut page, view);
    heading(&mut page, measure, "Each limit by itself");
    for (cycles, label, is_bottleneck) in limits(measure) {
        gauge(&mut page, measure, cycles, &label, is_bottleneck);
    }
    causes(&mut page, measure);
    page.finish()
}

pub fn subject(view: &View) -> String {
    let of_call = |call: &Option<u64>, lead| {
        call.map_or(String::new(), |it| format!("{lead} call {}", exact(it)))
    };
    let measured = view.measure.iterations.as_ref().map_or(String::new(), |it| match it.len() {
        1 => format!("Iteration {} is measured", exact(it.start as u64)),
        _ => format!(
            "Iterations {} to {} are measured",
            exact(it.start as u64),
            exact(it.end as u64 - 1)
        ),
    });
    match &view.subject {
        Subject::Repeated { times: 1 } => {
            "It runs once, from an empty pipeline, with warm caches.".into()
        }
        Subject::Repeated { times } => {
            format!(
                "It is repeated {} times, with no branch and warm caches. {measured}.",
                exact(*times as u64)
            )
        }
        Subject::Loop { body, call, seen, in_all: (iterations, cycles) } => {
            let first = view.instructions.iter().find(|it| it.address == *body.start());
            let source = first.and_then(|it| it.source.as_ref());
            let in_all = format!(
                " In the whole run it had {} iterations, and its own instructions took {:.2} cycles \
                 for each.",
                exact(*iterations),
                ratio(*cycles, *iterations)
            );
            format!(
                "The loop at {:#x}{}{}. {measured}, of {} seen in a row.{}",
                body.start(),
                source.map_or(String::new(), |it| format!(" ({it})")),
                of_call(call, ", in"),
                exact(*seen as u64),
                if *iterations > *seen as u64 { &in_all } else { "" }
            )
        }
        Subject::Straight { call, is_whole: true, .. } => {
            call.map_or("The whole run.".into(), |it| format!("Call {}, whole.", exact(it)))
        }
        Subject::Straight { call, instructions, .. } => format!(
            "Instructions {} to {}{}.",
            exact(instructions.start as u64 + 1),
            exact(instructions.end as u64),
            of_call(call, " of")
        ),
    }
}

fn cut(view: &View) -> String {
    let is_cut = view.rows.len() < view.measure.each(view.measure.instructions) as usize;
    match is_cut {
        true => format!(
            " The first {} are drawn; --length draws more.",
            counted(view.rows.len() as u64, "instruction")
        ),
        false => String::new(),
    }
}

fn heading(page: &mut Page, measure: &Measure, title: &str) {
    let unit = if measure.iterations.is_some() { "cycles per iteration" } else { "cycles" };
    page.blank();
    page.line(&[(STRONG, title), (FAINT, &format!(", in {unit}"))]);
}

/// A figure, its share of the cycles as a bar, and what it is.
fn gauge(page: &mut Page, measure: &Measure, cycles: f64, label: &str, is_bottleneck: bool) {
    let whole = measure.each(measure.cycles()).max(f64::MIN_POSITIVE);
    let room = if page.width < 70 { 0 } else { BAR_WIDTH };
    let bar = format!("{:room$} ", bar((cycles / whole).min(1.0), room));
    let (bar_style, style) = if is_bottleneck { (WARNING, STRONG) } else { (ACCENT, PLAIN) };
    page.line(&[(style, &format!("{cycles:>9.2} ")), (bar_style, &bar), (style, label)]);
}

/// The cycles that each limit would take by itself, what it is, and whether it is the bottleneck.
pub fn limits(measure: &Measure) -> Vec<(f64, String, bool)> {
    let chain = measure.chain.iter().map(|chain| {
        let label = format!("chain through {}", verdict::registers(chain));
        (chain.cycles, label, matches!(measure.bottleneck, Bottleneck::Chain))
    });
    let pressures = measure.pressures.iter().map(|it| {
        let label = match it.resource {
            Resource::Dispatch(width) => format!("dispatch: {}", verdict::slots(it.demand, width)),
            Resource::Units(pool) if pool.units == 1 => pool.name.into(),
            Resource::Units(pool) => {
                format!("{}: {} over {} units", pool.name, verdict::so_many(it.demand, "cycle"), pool.units)
            }
        };
        let is_named = matches!(measure.bottleneck, Bottleneck::Resource(named) if named.resource == it.resource);
        (it.cycles, label, is_named)
    });
    let mut all = Vec::from_iter(chain.chain(pressures));
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    all
}

fn causes(page: &mut Page, measure: &Measure) {
    heading(page, measure, "The profile's causes");
    let mut causes = Vec::from_iter(measure.causes.into_iter().filter(|(_, cycles)| *cycles > 0));
    causes.sort_by_key(|&(_, cycles)| Reverse(cycles));
    for (cause, cycles) in causes {
        let label = format!("{}, {}", wording::cause(cause), percent(cycles, measure.cycles()));
        let is_named =
            matches!(measure.bottleneck, Bottleneck::Stall { cause: it, .. } if it == cause);
        gauge(page, measure, measure.each(cycles), &label, is_named);
    }
}
