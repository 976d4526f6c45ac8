//! The combinations of a sweep, in order.

use std::ops::ControlFlow;

use porbeagle_sim::{Machine, MachineError, Options, Program};

use crate::cli::Failure;
use crate::cli::machine::{self, Settings};
use crate::report::sweep::describe;
use crate::wording::exact;

/// The key that chooses among machines, rather than changing one.
const CPU: &str = "cpu";

/// One thing that varies.
#[derive(Clone)]
pub struct Axis {
    key: String,
    values: Vec<String>,
}

impl Axis {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let (key, values) = text.split_once('=').unwrap_or_default();
        let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
        if key.trim().is_empty() || values.iter().any(String::is_empty) {
            return Err("write a key, =, and values with only commas between, as in l2.ways=4,8");
        }
        Ok(Self { key: key.trim().to_ascii_lowercase(), values })
    }
}

pub struct Plan {
    /// The last changes fastest.
    axes: Vec<Axis>,
    /// Each by the name that it was given.
    cpus: Vec<(String, Machine)>,
    fixed: Vec<(String, String)>,
}

/// Every machine that `--cpu` or `--vary` names.
pub fn named_cpus<'a>(
    cpus: &'a [String],
    vary: &'a [Axis],
) -> impl Iterator<Item = &'a std::path::Path> {
    let varied = vary.iter().filter(|axis| axis.key == CPU).flat_map(|axis| &axis.values);
    cpus.iter().chain(varied).map(|name| name.trim().as_ref())
}

impl Plan {
    pub fn new(
        cpus: &[String],
        vary: &[Axis],
        settings: &Settings,
        program: &Program,
        limit: usize,
    ) -> Result<Self, Failure> {
        let mut axes = vary.to_vec();
        let mut names = Vec::from_iter(cpus.iter().map(|name| name.trim().to_owned()));
        match axes.iter().find(|axis| axis.key == CPU) {
            Some(axis) if names.is_empty() => names.clone_from(&axis.values),
            Some(_) => {
                return Err(Failure::usage("--cpu and --vary cpu= both choose the CPUs: use one"));
            }
            None if names.is_empty() => names.push(program.default_machine().into()),
            None if names.len() > 1 => {
                axes.insert(0, Axis { key: CPU.into(), values: names.clone() })
            }
            None => {}
        }
        if axes.is_empty() {
            let fix = "add --vary KEY=A,B,... or --cpu A,B; `porbeagle cpus NAME` lists the keys";
            return Err(Failure::usage(format!("nothing varies: {fix}")));
        }
        for (index, Axis { key, .. }) in axes.iter().enumerate() {
            if axes[..index].iter().any(|earlier| earlier.key == *key) {
                return Err(Failure::usage(format!(
                    "{key} is varied twice: put all its values in one --vary"
                )));
            } else if settings.pairs().any(|(set, _)| set.trim().eq_ignore_ascii_case(key)) {
                return Err(Failure::usage(format!("{key} is in both --set and --vary: use one")));
            }
        }
        let count = axes.iter().fold(1, |count, axis| axis.values.len().saturating_mul(count));
        if count > limit {
            let (count, limit) = (exact(count as u64), exact(limit as u64));
            return Err(Failure::usage(format!(
                "that makes {count} combinations, and the limit is {limit}: vary fewer values at once, or raise it with --max-combinations"
            )));
        }
        let cpus =
            names.into_iter().map(|name| machine::open(name.as_ref()).map(|cpu| (name, cpu)));
        let fixed = settings.pairs().map(|(key, value)| (key.into(), value.into())).collect();
        Ok(Self { axes, cpus: cpus.collect::<Result<_, _>>()?, fixed })
    }

    /// Refuses the sweep unless every combination can start.
    pub fn check(&self, program: &Program, options: &Options) -> Result<(), Failure> {
        for row in 0..self.len() {
            self.build(row).map_err(|error| {
                Failure::usage(format!("with {}: {error}", describe(self.settings(row))))
            })?;
        }
        let mut trial = options.clone();
        trial.max_instructions = Some(0);
        for (_, cpu) in &self.cpus {
            porbeagle_sim::run(program, cpu, &trial, |_| ControlFlow::Break(()))
                .map_err(Failure::cannot_go_on)?;
        }
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.values.len()).product()
    }

    pub fn cpu_names(&self) -> impl Iterator<Item = &str> {
        self.cpus.iter().map(|(name, _)| name.as_str())
    }

    /// Each key that varies, with its value in this row.
    pub fn settings(&self, row: usize) -> impl Iterator<Item = (&str, &str)> {
        self.axes.iter().scan(self.len(), move |period, Axis { key, values }| {
            *period /= values.len();
            Some((key.as_str(), values[row / *period % values.len()].as_str()))
        })
    }

    pub fn machine(&self, row: usize) -> Machine {
        self.build(row).expect("every row has been checked")
    }

    fn build(&self, row: usize) -> Result<Machine, MachineError> {
        let (cpu, varied): (Vec<_>, Vec<_>) = self.settings(row).partition(|(key, _)| *key == CPU);
        let named = self.cpus.iter().find(|(name, _)| cpu.contains(&(CPU, name)));
        let fixed = self.fixed.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        named.unwrap_or(&self.cpus[0]).1.clone().with(fixed.chain(varied))
    }
}
