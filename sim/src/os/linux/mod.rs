//! Linux, with its processes and threads.
//!
//! The kernel knows system calls by name, and nothing of any processor. An [`Abi`] gives it
//! numbers, layouts and flag values, and a module for each instruction set turns traps into calls
//! and signals. Whatever could differ between two runs on the same input is virtual.

mod abi;
mod address_space;
mod calls;
mod entry;
mod errno;
mod exec;
mod execve;
mod faults;
mod files;
mod flavour;
mod futex;
mod hosting;
pub mod i386;
mod identity;
mod libraries;
mod mapped_files;
mod network;
mod numbers;
pub mod ppc;
pub mod ppc32;
pub mod ppc64;
mod residence;
mod runner;
mod signals;
mod tasks;
mod time;
mod timers;
mod user;
mod waits;
pub mod x86;
pub mod x86_64;

use crate::engine::Work;
use crate::machine::spec::SystemCosts;
use crate::memory::Memory;
use crate::os::paging::Pager;
use crate::os::scheduler::Schedule;
use crate::{Ending, Module, Note};
use abi::Abi;
use errno::Errno;
pub use files::Log;
pub use flavour::Flavour;
pub use identity::MEMORY_SIZE;
pub use runner::{Linux, boot, start};
pub use tasks::guest_id;
pub use time::{EPOCH, SECOND};
use user::User;

/// A guest that provokes more notes than this has made its point.
const NOTE_LIMIT: usize = 50;

/// All that Linux keeps. The launch, the address space, the descriptors and the limits are those of
/// the process that runs.
pub struct Kernel {
    launch: exec::Launch,
    space: address_space::AddressSpace,
    files: files::Files,
    tasks: tasks::Tasks,
    schedule: Schedule,
    waiters: waits::Waiters,
    programs: execve::Programs,
    clock: time::Clock,
    identity: identity::Identity,
    costs: SystemCosts,
    pager: Pager,
    most: crate::Limits,
    notes: Vec<Note>,
    /// The code that has been mapped since the engine was last told.
    loaded: Vec<Module>,
}

/// What the kernel makes of a trap that is not a call.
pub enum Response {
    /// It has done the instruction's work.
    Completed(Work),
    /// The signal, and what went wrong.
    Fault((u8, String)),
    NotSimulated(String),
}

/// A system call in progress. Each area of the kernel adds its calls as methods.
pub struct Call<'a> {
    kernel: &'a mut Kernel,
    user: User<'a>,
    abi: &'static Abi,
    /// The guest's clock, in cycles.
    now: u64,
    /// Where the instruction that made the call is.
    address: u64,
    stack_pointer: u64,
    /// Present if the call has blocked before.
    resumed: Option<waits::Resumed>,
    /// What it must know again if it blocks.
    progress: u64,
    /// What it costs besides entering the kernel and copying.
    extra_cycles: u64,
    newborn: Option<tasks::Newborn>,
    successor: Option<execve::Successor>,
}

/// A system call as a processor's registers give it.
#[derive(Clone, Copy)]
pub struct Request {
    abi: &'static Abi,
    number: u64,
    /// Its name, if a library on the host makes it. The thread's registers then stay as they are.
    library_call: Option<&'static str>,
    registers: [u64; 6],
    /// Where the instruction that makes the call is, and the one after it.
    address: u64,
    next: u64,
}

/// Why a call has no result.
pub enum Failure {
    Error(Errno),
    /// The call, or this use of it, is not simulated: the guest gets `ENOSYS` and the user a note.
    NotSimulated(String),
    /// The thread blocks, and will make the call again.
    Wait(waits::Wait),
    /// A file is not ready. The call turns this into a wait.
    NotReady,
    /// A signal came first. Its handler's flags say whether the call fails or starts again.
    Interrupted,
    /// The registers have been replaced, so there is nowhere to return to.
    Elsewhere,
    EndOfThread,
    /// The process ends, or if it needs what is not simulated, the run.
    End(Ending),
}

type Outcome<T = u64> = Result<T, Failure>;

impl<E: Into<Errno>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Error(error.into())
    }
}

/// Fails with `error` unless `condition` holds.
fn require(condition: bool, error: Errno) -> Outcome<()> {
    if condition { Ok(()) } else { Err(error.into()) }
}

/// Ends a run that needs something that is not simulated.
fn unsupported<T>(reason: impl Into<String>) -> Outcome<T> {
    Err(Failure::End(Ending::Unsupported { reason: reason.into() }))
}

impl Call<'_> {
    /// What the call has cost, besides entering the kernel.
    fn cycles(&self) -> u64 {
        let copying = self.user.copied.saturating_mul(self.kernel.costs.copy_per_kib) / 1024;
        copying.saturating_add(self.extra_cycles)
    }
}

impl Kernel {
    fn call<'a>(
        &'a mut self,
        memory: &'a mut Memory,
        abi: &'static Abi,
        address: u64,
        stack_pointer: u64,
        now: u64,
    ) -> Call<'a> {
        let (user, (resumed, progress, extra_cycles, newborn, successor)) =
            (User::new(memory, abi), Default::default());
        Call {
            kernel: self,
            user,
            abi,
            now,
            address,
            stack_pointer,
            resumed,
            progress,
            extra_cycles,
            newborn,
            successor,
        }
    }

    /// Finishes what a process leaves undone when it ends at `address`.
    fn exit(&mut self, memory: &Memory, address: u64) {
        if self.space.files.write_back(memory, 0..u64::MAX).is_err() {
            self.note("A shared mapping could not be written back to its file.".into(), address);
        }
    }

    /// Tells the user something once, with the address where it first applied.
    fn note(&mut self, message: String, address: u64) {
        if self.notes.len() < NOTE_LIMIT && self.notes.iter().all(|note| note.message != message) {
            let tag = self.tasks.processes.get(&self.tasks.resident).map_or(0, |it| it.space.tag());
            self.notes
                .push(Note { message, address: Some(address | tag).filter(|_| address != 0) });
        }
    }
}
