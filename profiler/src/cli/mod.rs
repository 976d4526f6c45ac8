//! The command line.

mod analyze;
mod annotate;
mod completions;
mod cpus;
mod demo;
mod demo_driver;
mod diff;
mod examples;
mod files;
mod guest;
mod isa;
mod job;
mod limits;
mod machine;
mod man;
mod memcpy;
mod merge;
mod page;
mod pipeline;
mod presentation;
mod replay;
mod report;
mod run;
mod slice;
mod sources;
mod sweep;
mod terminal;
mod trace;
mod values;
mod view;
mod watch;
mod what_if;
mod window;

use std::fmt::Display;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::profile::CANNOT_GO_ON;
use crate::report::text::{BAD, printable};

/// Runs a PowerPC or x86 program on a simulated G4, G5 or Core 2, and says where its cycles went and what to do about it
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    file_limit: limits::FileLimit,
}

#[derive(Subcommand)]
enum Command {
    Run(run::Run),
    Replay(replay::Command),
    Demo(demo::Demo),
    Report(Box<report::Report>),
    Annotate(annotate::Annotate),
    Pipeline(pipeline::Pipeline),
    Analyze(analyze::Analyze),
    Diff(diff::Diff),
    Merge(merge::Merge),
    Sweep(sweep::Sweep),
    Cpus(cpus::Cpus),
    Isa(isa::Isa),
    Chud(trace::Chud),
    Completions(completions::Completions),
    Man(man::Man),
}

/// The whole command line, for parsing and for all that describes it.
fn definition() -> clap::Command {
    fn in_either_case(command: clap::Command) -> clap::Command {
        let command = command.mut_args(|it| {
            let takes_values = it.get_action().takes_values();
            it.ignore_case(takes_values)
        });
        command.mut_subcommands(in_either_case)
    }
    examples::add_to_help(in_either_case(Arguments::command()))
}

/// A file in the place of the command was probably meant to be run.
fn with_tip(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(word)) = error.get(ContextKind::InvalidSubcommand)
        && std::path::Path::new(word).is_file()
    {
        let tip = format!("to profile it, use 'porbeagle run {}'", printable(word));
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    error
}

/// Why a command could not do its job.
struct Failure {
    status: u8,
    message: String,
    /// Lines to show beneath it.
    details: Vec<String>,
}

impl Failure {
    /// The command line asks for something impossible.
    fn usage(message: impl Display) -> Self {
        Self { status: 2, message: message.to_string(), details: Vec::new() }
    }

    fn cannot_go_on(message: impl Display) -> Self {
        Self { status: CANNOT_GO_ON, message: message.to_string(), details: Vec::new() }
    }

    fn with_details(self, text: &str) -> Self {
        let gap = (!text.is_empty()).then_some("");
        Self { details: gap.into_iter().chain(text.lines()).map(Into::into).collect(), ..self }
    }
}

/// Runs the `porbeagle` command with this process's arguments.
pub fn main() -> ExitCode {
    let arguments = definition().try_get_matches().and_then(|it| Arguments::from_arg_matches(&it));
    let outcome = match arguments {
        Ok(arguments) => execute(arguments),
        Err(error) if error.use_stderr() => with_tip(error).exit(),
        // This is the help or the version, and clap would not report a failure to write it.
        Err(text) => terminal::answer(&text.render().ansi().to_string()),
    };
    ExitCode::from(outcome.unwrap_or_else(|failure| {
        terminal::tell(&format!("{BAD}porbeagle:{BAD:#} {}\n", printable(&failure.message)));
        failure.details.iter().for_each(|line| terminal::tell(&(printable(line) + "\n")));
        failure.status
    }))
}

fn execute(Arguments { command, file_limit }: Arguments) -> Result<u8, Failure> {
    file_limit.apply();
    match command {
        Command::Run(run) => run.execute(),
        Command::Replay(replay) => replay.execute(),
        Command::Demo(demo) => demo.execute(),
        Command::Report(report) => report.execute(),
        Command::Annotate(annotate) => annotate.execute(),
        Command::Pipeline(pipeline) => pipeline.execute(),
        Command::Analyze(analyze) => analyze.execute(),
        Command::Diff(diff) => diff.execute(),
        Command::Merge(merge) => merge.execute(),
        Command::Sweep(sweep) => sweep.execute(),
        Command::Cpus(cpus) => cpus.execute(),
        Command::Isa(isa) => isa.execute(),
        Command::Chud(chud) => chud.execute(),
        Command::Completions(completions) => completions.execute(),
        Command::Man(man) => man.execute(),
    }
}
