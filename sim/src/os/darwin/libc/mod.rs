//! libSystem's routines. They run on the host, over the guest's memory.
//!
//! A routine is an `async` block. It awaits whatever needs the machine: a system call, which may
//! block its thread, or a function of the guest's. The system then resumes it.

mod allocation;
mod atomics;
mod calendar;
mod chud;
mod compiler;
#[cfg(test)]
mod computing_tests;
mod configuration;
mod context;
mod ctype;
mod directories;
pub mod errno;
mod fenv;
mod files;
mod jumps;
mod loading;
mod locale;
mod mach;
mod maths;
mod messages;
mod numbers;
mod options;
mod paths;
mod printing;
mod process;
mod random;
mod reals;
mod scanning;
mod semaphores;
mod signals;
mod sorting;
mod stdio;
mod streams;
mod strings;
mod synchronization;
mod sysctl;
mod text;
mod threads;
mod time;
mod trees;
mod values;

use std::future::Future;
use std::pin::Pin;

pub use chud::Framework;
pub use context::{Dialect, Hardware, Libc, Request, Shared, Stop};
pub use process::{Launching, launch};
use values::Offset;
pub use values::{Outcome, Reply, Wide};

pub type Run = Pin<Box<dyn Future<Output = Outcome<Reply>>>>;

/// One routine, under all its names.
pub struct Routine {
    pub names: &'static [&'static str],
    /// An estimate of its cycles on hardware, apart from the bytes that it touches.
    pub cycles: u64,
    pub start: fn(Libc) -> Run,
}

/// A variable of the library's.
pub struct Variable {
    pub name: &'static str,
    /// Its bytes, with 4-byte and with 8-byte pointers.
    pub sizes: [u64; 2],
    /// Fills it, at this address. It starts as zeros.
    pub fill: fn(&Libc, u64) -> Outcome<()>,
}

impl Variable {
    /// A pointer, or anything smaller, that starts as zero.
    pub const fn word(name: &'static str) -> Self {
        Self { name, sizes: [8; 2], fill: |_, _| Ok(()) }
    }
}

/// Makes a table of routines that each cost about `$cycles`. `$c` names the [`Libc`] in their bodies.
/// A parameter with no type is a pointer or a `size_t`.
macro_rules! routines {
    ($c:ident, $cycles:expr; $($($name:literal)|+ ($($parameter:tt $(: $kind:ty)?),*) => $body:expr,)*) => {
        &[$($crate::os::darwin::libc::Routine {
            names: &[$($name),+],
            cycles: $cycles,
            start: |libc| Box::pin(async move {
                #[allow(unused_variables, reason = "some routines need nothing of the guest")]
                let $c = &libc;
                $(let $parameter = libc.argument::<$crate::os::darwin::libc::or_word!($($kind)?)>();)*
                let result = $body;
                Ok($crate::os::darwin::libc::Reply::from(result))
            }),
        }),*]
    };
}

macro_rules! or_word {
    () => {
        u64
    };
    ($kind:ty) => {
        $kind
    };
}

pub(crate) use {or_word, routines};

const ROUTINES: &[&[Routine]] = &[
    allocation::ROUTINES,
    atomics::ROUTINES,
    calendar::ROUTINES,
    chud::COUNTER_ROUTINES,
    chud::ROUTINES,
    compiler::DIVISIONS,
    compiler::ROUTINES,
    configuration::ROUTINES,
    ctype::ROUTINES,
    directories::ROUTINES,
    fenv::ROUTINES,
    files::ROUTINES,
    jumps::ROUTINES,
    loading::ROUTINES,
    locale::ROUTINES,
    mach::ROUTINES,
    maths::BESSEL,
    maths::ROUNDING,
    maths::ROUTINES,
    maths::SIMPLE,
    maths::TRANSCENDENTAL,
    messages::ROUTINES,
    numbers::ROUTINES,
    options::ROUTINES,
    paths::ROUTINES,
    printing::ROUTINES,
    process::ROUTINES,
    random::ROUTINES,
    scanning::ROUTINES,
    semaphores::ROUTINES,
    signals::ROUTINES,
    sorting::ROUTINES,
    stdio::ROUTINES,
    strings::ROUTINES,
    synchronization::ROUTINES,
    sysctl::ROUTINES,
    threads::ROUTINES,
    time::ROUTINES,
    trees::ROUTINES,
];

const VARIABLES: &[&[Variable]] = &[
    calendar::VARIABLES,
    configuration::VARIABLES,
    ctype::VARIABLES,
    fenv::VARIABLES,
    loading::VARIABLES,
    locale::VARIABLES,
    mach::VARIABLES,
    maths::VARIABLES,
    messages::VARIABLES,
    options::VARIABLES,
    process::VARIABLES,
    streams::VARIABLES,
];

/// By a name without its suffixes.
pub fn routine(name: &str) -> Option<&'static Routine> {
    ROUTINES.iter().copied().flatten().find(|routine| routine.names.contains(&name))
}

pub fn variables() -> impl Iterator<Item = &'static Variable> {
    VARIABLES.iter().copied().flatten()
}

/// The result of something that needs nothing of the machine.
#[cfg(test)]
fn at_once<T>(future: impl Future<Output = T>) -> T {
    use std::task::{Context, Poll, Waker};
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => panic!("it waits for the machine"),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_name_has_two_meanings() {
        let routines = super::ROUTINES.iter().copied().flatten().flat_map(|it| it.names);
        let mut names =
            Vec::from_iter(routines.copied().chain(super::variables().map(|it| it.name)));
        names.sort_unstable();
        assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
    }
}
