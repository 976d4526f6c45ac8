//! Runs the steps of a script.

use super::flow::{Outcome, Reply, Stop};
use super::kernel::Kernel;
use super::layout::ELSEWHERE;
use super::script::{Caches, Call, INDEX, Returns, Script, Step};
use crate::Ending;
use crate::os::convention::Value;

/// How far the script has come.
#[derive(Default)]
pub struct Progress {
    /// The step that is running, after those that it is in.
    places: Vec<Place>,
    pub checks: u64,
}

struct Place {
    step: usize,
    repeat: u64,
    stage: Stage,
}

#[derive(Clone, Copy)]
enum Stage {
    Begin,
    Wait,
    /// This many of the steps within are done.
    Within(usize),
}

impl Progress {
    /// The innermost step, and its repeat.
    fn running<'a>(&self, script: &'a Script) -> Option<(&'a Step, u64)> {
        let place = self.places.last().filter(|place| place.step > 0)?;
        Some((&script.steps[place.step], place.repeat))
    }

    /// Says in which step a problem arose.
    pub fn locate(&self, script: &Script, problem: String) -> String {
        let Some((step, _)) = self.running(script) else { return problem };
        let repeats = self.places.iter().rev().enumerate().filter_map(|(depth, place)| {
            let Step { repeat, title, .. } = &script.steps[place.step];
            let owner = if depth == 0 { String::new() } else { format!(" of {title}") };
            (*repeat > 1).then(|| format!(", repeat {} of {repeat}{owner}", place.repeat + 1))
        });
        let (name, line) = (&script.name, script.line_of(step.at));
        format!("{name}:{line}: {}{}: {problem}", step.title, String::from_iter(repeats))
    }
}

impl<'a> Kernel<'a> {
    pub(super) fn run_script(&mut self) -> Outcome {
        self.run.marks.is_starting = false;
        self.start_clocks();
        self.run.progress.places.push(Place { step: 0, repeat: 0, stage: Stage::Begin });
        self.advance()
    }

    fn advance(&mut self) -> Outcome {
        loop {
            let work = match self.idle_work()? {
                Some(work) => Some(work),
                None => self.next_stage()?,
            };
            if let Some(work) = work {
                return work.then(|kernel, _| kernel.advance());
            }
        }
    }

    /// What must run before the stage after this, if anything must.
    fn next_stage(&mut self) -> Result<Option<Reply>, Stop> {
        self.run.watchdog.feed();
        let places = &mut self.run.progress.places;
        let place = places.last_mut().ok_or(Stop::End(Ending::Exited(0)))?;
        let (step, repeat) = (&self.script.steps[place.step], place.repeat);
        for variable in step.index.into_iter().chain([INDEX]).filter(|_| repeat < step.repeat) {
            self.run.variables[variable] = Some(repeat);
        }
        match place.stage {
            Stage::Begin if repeat == step.repeat => drop(places.pop()),
            Stage::Begin => {
                place.stage = Stage::Wait;
                return self.begin_step(step);
            }
            Stage::Wait => {
                place.stage = Stage::Within(0);
                return step.wait.map(|time| self.sleep(self.cycles(time))).transpose();
            }
            Stage::Within(done) if done < step.steps.len() => {
                place.stage = Stage::Within(done + 1);
                places.push(Place { step: step.steps[done], repeat: 0, stage: Stage::Begin });
            }
            Stage::Within(_) => {
                self.check_effects(step)?;
                let place = self.run.progress.places.last_mut().expect("it is running");
                (place.repeat, place.stage) = (repeat + 1, Stage::Begin);
            }
        }
        Ok(None)
    }

    fn begin_step(&mut self, step: &'a Step) -> Result<Option<Reply>, Stop> {
        self.change(&step.changes, false)?;
        if let Some(caches) = step.caches {
            self.prepare_caches(caches);
        }
        for writes in &step.expected_writes {
            let values =
                writes.values.iter().map(|it| self.evaluate(it)).collect::<Result<_, _>>()?;
            self.run.bus.borrow_mut().expect(writes.device, writes.offset, values);
        }
        step.raises.iter().for_each(|raise| self.raise(*raise));
        let Some(call) = &step.call else { return Ok(None) };
        self.make_call(call, false)?.then(|kernel, result| kernel.end_step_call(result)).map(Some)
    }

    /// `is_others` says that the function is not the driver's, and so not one to mark.
    pub(super) fn make_call(&mut self, call: &Call, is_others: bool) -> Outcome {
        let function = self.evaluate(&call.function)?;
        if function == 0 {
            return Err(self.failure(format!("{} is a null pointer", call.name)));
        }
        let arguments =
            call.arguments.iter().map(|(kind, it)| Ok(Value(*kind, self.evaluate(it)?)));
        let arguments = arguments.collect::<Result<_, Stop>>()?;
        let usual = if is_others { Some(false) } else { self.script.marks_calls.then_some(true) };
        let outer = self.begin_scripted(call.mark.or(usual));
        Reply::Call(function, arguments).then(move |kernel, result| {
            kernel.end_scripted(outer);
            Ok(result.into())
        })
    }

    fn end_step_call(&mut self, word: u64) -> Outcome {
        let (step, repeat) =
            self.run.progress.running(self.script).expect("a step has made the call");
        if !self.cpu().takes_interrupts() {
            self.cpu().take_interrupts(true);
            self.note(format!("The call of {} returned with interrupts disabled.", step.title));
        }
        let register = Returns { bits: 8 * self.word_size() as u32, is_signed: false };
        let Returns { bits, is_signed } = step.returns.unwrap_or(register);
        let unused = 64 - bits;
        let signed = |value: u64| (value << unused) as i64 >> unused;
        let unsigned = |value: u64| value << unused >> unused;
        let result = unsigned(if bits == 64 { self.wide_result() } else { word });
        if let Some(variable) = step.keep {
            let kept = if is_signed { signed(result) as u64 } else { result };
            self.run.variables[variable] = Some(kept);
        }
        let Some(expected) = step.expected.get(repeat as usize).or(step.expected.last()) else {
            return Ok(Reply::Nothing);
        };
        let expected = unsigned(self.evaluate(expected)?);
        if result != expected {
            // A narrow result leaves the rest of its register undefined.
            let hint = match (result ^ expected).trailing_zeros() {
                _ if step.returns.is_some() => "",
                32.. => ". If the result is an int, add returns = \"i32\"",
                8.. => ". If the result is a bool or a char, add returns = \"u8\"",
                _ => "",
            };
            let [result, expected] = [result, expected].map(|it| match signed(it) {
                small @ -4095..=4095 => small.to_string(),
                _ => format!("{it} ({})", self.describe(it)),
            });
            return Err(
                self.failure(format!("expected {expected}, but it returned {result}{hint}"))
            );
        }
        self.run.progress.checks += 1;
        Ok(Reply::Nothing)
    }

    fn check_effects(&mut self, step: &Step) -> Result<(), Stop> {
        for _ in &step.expected_writes {
            let problem = self.run.bus.borrow_mut().end_expecting();
            problem.map_err(|problem| self.failure(problem))?;
        }
        step.expected_memory.iter().try_for_each(|field| self.compare(field))?;
        self.run.progress.checks +=
            (step.expected_writes.len() + step.expected_memory.len()) as u64;
        Ok(())
    }

    /// Warm means as if the driver's memory and then the buffers had just been read.
    fn prepare_caches(&mut self, state: Caches) {
        let (script, image) = (self.script, self.image);
        let reach = ELSEWHERE.end - ELSEWHERE.start;
        let Some(caches) = self.platform().caches() else { return };
        match state {
            Caches::Cold => caches.empty(),
            Caches::Warm => {
                let drivers = image.drivers.iter().map(|driver| &driver.addresses);
                for range in drivers.chain(script.buffers.iter().map(|buffer| &buffer.addresses)) {
                    caches.warm(range.start.max(range.end.saturating_sub(reach))..range.end);
                }
            }
        }
    }

    /// Ends the run with status 1, and says which step it had reached.
    pub fn failure(&self, problem: String) -> Stop {
        Stop::failed(self.in_step(problem))
    }

    pub(super) fn in_step(&self, problem: String) -> String {
        self.run.progress.locate(self.script, problem)
    }
}
