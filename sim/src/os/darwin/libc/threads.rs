//! POSIX threads: their lives, attributes and keys. Their routines return an error, and leave `errno`.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::errno::*;
use super::{Libc, Offset, Outcome, Routine, Stop, routines};
use crate::memory::PAGE_SIZE;
use crate::os::linux::guest_id;
use crate::os::scheduler::ThreadId;

/// A `pthread_t` points at this many bytes. The second word is the list that the macro
/// `pthread_cleanup_push` keeps; `errno` and a flag that it has ended are ours.
const BLOCK: u64 = 64;
const ERRNO: Offset = Offset(32);
const HAS_ENDED: Offset = Offset(36);

/// As on Mac OS X.
const STACK_SIZE: u64 = 512 << 10;
const KEY_LIMIT: usize = 512;
const DESTRUCTOR_ROUNDS: usize = 4;

/// Where a `pthread_attr_t` has the size of the stack and the state of detachment.
const STACK_SIZE_AT: Offset = Offset(8);
const DETACHMENT_AT: Offset = Offset(16);
const JOINABLE: u64 = 1;
const DETACHED: u64 = 2;

/// The kernel's flags for sharing memory, files and handlers.
const AS_THREAD: u64 = 0x1_0f00;

#[derive(Default)]
struct Thread {
    kernel_id: u64,
    /// Its function and argument, and later its result.
    start: [u64; 2],
    result: u64,
    /// Its start, with its guard page, and its size.
    stack: [u64; 2],
    is_detached: bool,
    values: BTreeMap<u64, u64>,
}

#[derive(Default)]
struct Threads {
    /// By `pthread_t`.
    all: FxHashMap<u64, Thread>,
    running: FxHashMap<ThreadId, u64>,
    started: usize,
    ended: usize,
    /// Each key's destructor, unless the key has been deleted.
    keys: Vec<Option<u64>>,
}

/// The result of a routine that returns its error.
pub fn status<T>(outcome: Outcome<T>) -> Outcome<u8> {
    match outcome {
        Err(Stop::Error(error)) => Ok(error.0),
        outcome => outcome.map(|_| 0),
    }
}

impl Libc {
    pub fn kernel_thread_id(&self) -> u64 {
        guest_id(self.shared.thread.get())
    }

    fn started_thread(&self) -> Option<u64> {
        self.with(|threads: &mut Threads| threads.running.get(&self.shared.thread.get()).copied())
    }

    /// The first thread's is the variable that old programs import.
    pub fn errno_address(&self) -> u64 {
        self.started_thread().map_or_else(|| self.variable("errno"), |thread| thread + ERRNO)
    }

    pub fn pthread_self(&self) -> Outcome {
        let thread =
            self.started_thread().map_or_else(|| self.reserve("main thread", BLOCK), Ok)?;
        self.with(|it: &mut Threads| {
            it.all.entry(thread).or_default().kernel_id = self.kernel_thread_id()
        });
        Ok(thread)
    }

    fn thread<R>(&self, thread: u64, act: impl FnOnce(&mut Thread) -> R) -> Outcome<R> {
        Ok(self.with(|threads: &mut Threads| threads.all.get_mut(&thread).map(act)).ok_or(ESRCH)?)
    }

    async fn forget_thread(&self, thread: u64) -> Outcome<()> {
        let stack =
            self.with(|threads: &mut Threads| threads.all.remove(&thread)).map(|it| it.stack);
        if stack.is_some_and(|[start, _]| start != 0) { self.free(thread).await } else { Ok(()) }
    }
}

async fn create(c: &Libc, result: u64, attributes: u64, start: [u64; 2]) -> Outcome<()> {
    let asked = if attributes == 0 { STACK_SIZE } else { c.word(attributes + STACK_SIZE_AT)? };
    let is_detached = attributes != 0 && c.integer(attributes + DETACHMENT_AT, 4)? == DETACHED;
    let size = asked.checked_next_multiple_of(PAGE_SIZE).ok_or(EINVAL)?.saturating_add(PAGE_SIZE);
    let (stack, thread) = (c.map_pages(size).await?, c.allocate_zeroed(BLOCK).await?);
    c.kernel("mprotect", &[stack, PAGE_SIZE, 0]).await?;
    c.with(|it: &mut Threads| {
        it.all.insert(
            thread,
            Thread { start, stack: [stack, size], is_detached, ..Thread::default() },
        )
    });
    // The thread may run before this routine goes on. It finds itself at its stack pointer.
    let top = stack + size - 256;
    c.set_word(top, thread)?;
    c.set_word(result, thread)?;
    c.with(|threads: &mut Threads| threads.started += 1);
    let made = c.kernel("clone", &[AS_THREAD, top]).await;
    c.with(|threads: &mut Threads| threads.started -= usize::from(made.is_err()));
    let kernel_id = made?;
    _ = c.thread(thread, |it| it.kernel_id = kernel_id);
    Ok(())
}

async fn start(c: &Libc) -> Outcome<()> {
    let thread = c.word(c.stack_pointer)?;
    c.with(|threads: &mut Threads| threads.running.insert(c.shared.thread.get(), thread));
    let [function, argument] = c.thread(thread, |it| it.start)?;
    exit(c, c.call(function, &[argument]).await).await
}

async fn exit(c: &Libc, result: u64) -> Outcome<()> {
    let (thread, word) = (c.pthread_self()?, c.word_size());
    while let handler @ 1.. = c.word(thread + word)? {
        c.set_word(thread + word, c.word(handler + 2 * word)?)?;
        c.call(c.word(handler)?, &[c.word(handler + word)?]).await;
    }
    for _ in 0..DESTRUCTOR_ROUNDS {
        for (key, value) in c.thread(thread, |it| std::mem::take(&mut it.values))? {
            let destructor = c.with(|threads: &mut Threads| *threads.keys.get(key as usize)?);
            if let (Some(function @ 1..), 1..) = (destructor, value) {
                c.call(function, &[value]).await;
            }
        }
    }
    // The first thread is not among those that were started.
    let is_last = c.with(|threads: &mut Threads| {
        threads.ended += 1;
        threads.ended > threads.started
    });
    if is_last {
        return c.exit(0).await;
    }
    let ([stack, size], is_detached) = c.thread(thread, |it| {
        it.result = result;
        (it.stack, it.is_detached)
    })?;
    if stack != 0 {
        c.kernel("munmap", &[stack, size]).await?;
    }
    c.with(|threads: &mut Threads| threads.running.remove(&c.shared.thread.get()));
    c.set_lock_word(thread + HAS_ENDED, 1)?;
    if is_detached {
        c.forget_thread(thread).await?
    } else {
        c.wake(thread + HAS_ENDED, u32::MAX).await?
    }
    c.kernel("exit", &[]).await.map(drop)
}

async fn join(c: &Libc, thread: u64, result: u64) -> Outcome<()> {
    require(thread != c.pthread_self()?, EDEADLK)?;
    require(!c.thread(thread, |it| it.is_detached)?, EINVAL)?;
    while c.lock_word(thread + HAS_ENDED)? == 0 {
        c.await_change(thread + HAS_ENDED, 0, None).await?;
    }
    c.put_if_wanted(result, &[(c.thread(thread, |it| it.result)?, c.word_size())])?;
    c.forget_thread(thread).await
}

async fn detach(c: &Libc, thread: u64) -> Outcome<()> {
    c.thread(thread, |it| it.is_detached = true)?;
    if c.lock_word(thread + HAS_ENDED)? != 0 { c.forget_thread(thread).await } else { Ok(()) }
}

/// No key is used twice, so that no thread keeps a stale value.
fn create_key(c: &Libc, result: u64, destructor: u64) -> Outcome<()> {
    let key = c.with(|Threads { keys, .. }| {
        // Key 0 is never valid.
        keys.resize(keys.len().max(1), None);
        (keys.iter().flatten().count() < KEY_LIMIT)
            .then(|| (keys.len(), keys.push(Some(destructor))).0)
    });
    c.set_word(result, key.ok_or(EAGAIN)? as u64)
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 30;
    "pthread_create"(result, attributes, function, argument) => status(create(c, result, attributes, [function, argument]).await)?,
    "_pthread_start"() => start(c).await?,
    "pthread_exit"(result) => exit(c, result).await?,
    "pthread_join"(thread, result) => status(join(c, thread, result).await)?,
    "pthread_detach"(thread) => status(detach(c, thread).await)?,
    "pthread_self"() => c.pthread_self()?,
    "pthread_mach_thread_np"(thread) => c.or(0, c.thread(thread, |it| it.kernel_id))?,
    "pthread_equal"(one, other) => one == other,
    "pthread_main_np"() => c.shared.thread.get() == 1,
    "pthread_kill"(thread, signal: u32) => status(async { c.signal_thread(c.thread(thread, |it| it.kernel_id)?, signal).await }.await)?,
    "sched_yield" | "pthread_yield_np"() => c.kernel("sched_yield", &[]).await?,

    "pthread_attr_init"(attributes) => c.put(attributes + STACK_SIZE_AT, &[(STACK_SIZE, c.word_size())]).and(c.set_integer(attributes + DETACHMENT_AT, 4, JOINABLE)).map(|()| 0)?,
    "pthread_attr_setstacksize"(attributes, size) => c.set_word(attributes + STACK_SIZE_AT, size).map(|()| 0)?,
    "pthread_attr_getstacksize"(attributes, result) => c.set_word(result, c.word(attributes + STACK_SIZE_AT)?).map(|()| 0)?,
    "pthread_attr_setdetachstate"(attributes, state: u32) => c.set_integer(attributes + DETACHMENT_AT, 4, state.into()).map(|()| 0)?,
    "pthread_attr_getdetachstate"(attributes, result) => c.set_integer(result, 4, c.integer(attributes + DETACHMENT_AT, 4)?).map(|()| 0)?,
    // No thread is ever cancelled, and no process forks.
    "pthread_attr_destroy" | "pthread_attr_setscope" | "pthread_attr_setinheritsched" | "pthread_attr_setschedpolicy" | "pthread_setcancelstate" | "pthread_setcanceltype" | "pthread_testcancel" | "pthread_setconcurrency" | "pthread_atfork"() => 0,
    // Darwin's priorities run from 15 to 47, around 31.
    "sched_get_priority_min"() => 15,
    "sched_get_priority_max"() => 47,
    "pthread_setschedparam"(thread, _, parameter) => {
        let nice = 31_u64.wrapping_sub(c.integer(parameter, 4)?);
        status(async { c.kernel("setpriority", &[0, c.thread(thread, |it| it.kernel_id)?, nice]).await }.await)?
    },
    "pthread_getschedparam"(thread, policy, parameter) => {
        let level = c.kernel("getpriority", &[0, c.thread(thread, |it| it.kernel_id)?]).await?;
        c.put_if_wanted(policy, &[(1, 4)]).and(c.put_if_wanted(parameter, &[(level + 11, 4)])).map(|()| 0)?
    },

    "pthread_key_create"(result, destructor) => status(create_key(c, result, destructor))?,
    "pthread_key_delete"(key) => c.with(|it: &mut Threads| it.keys.get_mut(key as usize)?.take()).map_or(EINVAL.0, |_| 0),
    "pthread_getspecific"(key) => c.thread(c.pthread_self()?, |it| it.values.get(&key).copied())?.unwrap_or(0),
    "pthread_setspecific"(key, value) => status(c.thread(c.pthread_self()?, |it| it.values.insert(key, value)))?,
};
