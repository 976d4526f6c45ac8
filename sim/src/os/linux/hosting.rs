//! What another system's library needs, to stand on this kernel.

use std::path::PathBuf;

use super::abi::Abi;
use super::files::PROGRAM_FOLDER;
use super::flavour::Flavour;
use super::runner::{Linux, Step};
use super::{Request, signals, x86_64};
use crate::Ending;
use crate::engine::Processor;
use crate::input::Kind;
use crate::memory::Refusal;
use crate::os::scheduler::ThreadId;

/// A library uses the numbers and layouts of x86-64, whatever the processor.
const ABIS: [Abi; 3] = [
    Abi { user_end: super::ppc32::ABI.user_end, ..x86_64::ABI },
    Abi { user_end: super::ppc64::ABI.user_end, ..x86_64::ABI },
    x86_64::DARWIN_ABI,
];

/// A file's bytes, and the host's path for it.
type Contents = (Vec<u8>, Option<PathBuf>);

impl<A: Flavour> Linux<A> {
    pub fn running(&self) -> ThreadId {
        self.kernel.tasks.running
    }

    pub fn threads(&self) -> Vec<ThreadId> {
        self.kernel.tasks.threads.keys().copied().collect()
    }

    pub fn program_path(&self) -> String {
        self.kernel.launch.path()
    }

    /// Whether `address` is in the code through which signal handlers return.
    pub fn is_its_own_code(&self, address: u64) -> bool {
        self.kernel.launch.abi.return_page().contains(&address)
    }

    pub fn note(&mut self, message: String, address: u64) {
        self.kernel.note(message, address);
    }

    /// Reads a file as the guest would.
    pub fn read_file(&self, path: &[u8]) -> Option<Contents> {
        let file = self.kernel.files.open_to_load(path).ok()?;
        let mut bytes =
            vec![0; file.length().ok().filter(|&it| it <= Kind::Binary.limit())? as usize];
        file.read_at(0, &mut bytes).ok()?;
        Some((bytes, file.origin().map(|(path, _)| path.into())))
    }

    pub fn read_beside_program(&self, path: &[u8]) -> Option<Contents> {
        self.read_file(&[PROGRAM_FOLDER.as_bytes(), b"/", path].concat())
    }

    /// Makes a call for the running thread, whose registers do not change, and then finds a thread to
    /// run. A thread that the call makes begins at `start`.
    pub fn call_for_library(
        &mut self,
        name: &'static str,
        registers: [u64; 6],
        start: Option<u64>,
        processor: &mut dyn Processor<A>,
    ) -> Step {
        let abis: &'static [Abi] = &ABIS;
        let abi = abis
            .iter()
            .find(|it| it.user_end == self.kernel.launch.abi.user_end)
            .unwrap_or(&abis[0]);
        let (address, next) = (processor.cpu().pc(), start.unwrap_or_default());
        self.system_call(
            Request { abi, number: 0, library_call: Some(name), registers, address, next },
            None,
            processor,
        )?;
        self.go_on(processor)
    }

    /// The result of the running thread's call, once. There is none if the call must start again.
    pub fn take_answer(&mut self) -> Option<Result<u64, u8>> {
        Some(
            self.kernel
                .tasks
                .threads
                .get_mut(&self.kernel.tasks.running)?
                .answer
                .take()?
                .map_err(|error| error.0),
        )
    }

    pub fn die(&mut self, ending: Ending, processor: &mut dyn Processor<A>) -> Step {
        self.end_process(ending, processor)?;
        self.go_on(processor)
    }

    /// Ends the process for a bad access by its library.
    pub fn die_of(&mut self, refusal: Refusal, processor: &mut dyn Processor<A>) -> Step {
        let (cpu, port) = processor.parts();
        let (signal, reason) = self.kernel.explain(refusal, &port.memory, cpu.stack_pointer());
        self.die(signals::killed(signal, reason), processor)
    }
}
