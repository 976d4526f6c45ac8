//! Mutexes, conditions and the like. Each keeps its state in the guest's structure, beyond the
//! signature that a static initialiser sets, and blocks on the kernel's futexes.

use super::errno::*;
use super::files::words;
use super::threads::status;
use super::{Libc, Offset, Outcome, Routine, Stop, routines};

/// Of a mutex: 0 if it is free, 1 if it is held and 2 if a thread may be waiting too. Of a condition
/// or a read-write lock, a count of changes.
const STATE: Offset = Offset(8);
const OWNER: Offset = Offset(12);
const DEPTH: Offset = Offset(16);
/// Of a mutex, and at [`STATE`] in its attributes.
const KIND: Offset = Offset(20);
/// Of a condition or a read-write lock.
const WAITERS: Offset = Offset(20);

const ERRORCHECK: u32 = 1;
const RECURSIVE: u32 = 2;
const RECURSIVE_SIGNATURE: u64 = 0x32aa_aba2;

const FUTEX_WAIT: u64 = 0;
const FUTEX_WAKE: u64 = 1;
const FUTEX_WAIT_UNTIL_DATE: u64 = 0x109;

/// The depth of a read-write lock that a writer has.
const WRITER: u32 = u32::MAX;

impl Libc {
    /// The kernel reads a futex as little-endian.
    pub fn lock_word(&self, address: u64) -> Outcome<u32> {
        Ok(super::files::field(&self.read(address, 4)?, 0, 4) as u32)
    }

    pub fn set_lock_word(&self, address: u64, value: u32) -> Outcome<()> {
        self.write(address, &value.to_le_bytes())
    }

    fn add_to_word(&self, address: u64, step: i32) -> Outcome<u32> {
        let sum = self.lock_word(address)?.wrapping_add_signed(step);
        self.set_lock_word(address, sum).map(|()| sum)
    }

    /// Blocks while a word is `value`, up to any `date`. It may return early.
    pub async fn await_change(
        &self,
        address: u64,
        value: u32,
        date: Option<[u64; 2]>,
    ) -> Outcome<()> {
        let outcome = match date {
            Some(date) => {
                let arguments = [address, FUTEX_WAIT_UNTIL_DATE, value.into(), 0, u32::MAX.into()];
                self.kernel_with("futex", &arguments, 3, &words(&date)).await.map(drop)
            }
            None => self.kernel("futex", &[address, FUTEX_WAIT, value.into()]).await.map(drop),
        };
        if matches!(outcome, Err(Stop::Error(EAGAIN | EINTR))) { Ok(()) } else { outcome }
    }

    pub async fn wake(&self, address: u64, most: u32) -> Outcome<()> {
        self.kernel("futex", &[address, FUTEX_WAKE, (most & i32::MAX as u32).into()])
            .await
            .map(drop)
    }
}

fn kind(c: &Libc, mutex: u64) -> Outcome<u32> {
    if c.word(mutex)? == RECURSIVE_SIGNATURE { Ok(RECURSIVE) } else { c.lock_word(mutex + KIND) }
}

fn clear(c: &Libc, object: u64) -> Outcome<u8> {
    c.write(object, &[0; 24]).map(|()| 0)
}

async fn lock(c: &Libc, mutex: u64, waits: bool) -> Outcome<()> {
    let (own, mut held) = (c.shared.thread.get(), 1);
    if c.lock_word(mutex + STATE)? != 0 && c.lock_word(mutex + OWNER)? == own {
        match kind(c, mutex)? {
            RECURSIVE => return c.add_to_word(mutex + DEPTH, 1).map(drop),
            ERRORCHECK if waits => return Err(EDEADLK.into()),
            _ => {}
        }
    }
    while c.lock_word(mutex + STATE)? != 0 {
        require(waits, EBUSY)?;
        held = 2;
        c.set_lock_word(mutex + STATE, held)?;
        c.await_change(mutex + STATE, held, None).await?;
    }
    c.write(mutex + STATE, &[held, own, 1].map(u32::to_le_bytes).concat())
}

async fn unlock(c: &Libc, mutex: u64) -> Outcome<()> {
    let (state, kind) = (c.lock_word(mutex + STATE)?, kind(c, mutex)?);
    require(
        kind == 0 || state != 0 && c.lock_word(mutex + OWNER)? == c.shared.thread.get(),
        EPERM,
    )?;
    if kind == RECURSIVE && c.add_to_word(mutex + DEPTH, -1)? > 0 {
        return Ok(());
    }
    c.set_lock_word(mutex + STATE, 0)?;
    if state == 2 { c.wake(mutex + STATE, 1).await } else { Ok(()) }
}

/// Waits for the next change of a condition or a read-write lock, once `before` is done.
async fn await_turn(
    c: &Libc,
    object: u64,
    date: Option<[u64; 2]>,
    before: impl Future<Output = Outcome<()>>,
) -> Outcome<()> {
    let changes = c.lock_word(object + STATE)?;
    c.add_to_word(object + WAITERS, 1)?;
    before.await?;
    c.await_change(object + STATE, changes, date).await
}

/// A waiter may not touch the object once it is woken, since that may have been destroyed. So the
/// count of waiters goes down here, and may be too high after a timeout, which costs only a call.
async fn announce(c: &Libc, object: u64, most: u32) -> Outcome<()> {
    let waiters = c.lock_word(object + WAITERS)?;
    if waiters == 0 {
        return Ok(());
    }
    c.set_lock_word(object + WAITERS, waiters.saturating_sub(most))?;
    c.add_to_word(object + STATE, 1)?;
    c.wake(object + STATE, most).await
}

async fn wait(c: &Libc, condition: u64, mutex: u64, date: Option<[u64; 2]>) -> Outcome<()> {
    let outcome = await_turn(c, condition, date, unlock(c, mutex)).await;
    lock(c, mutex, true).await.and(outcome)
}

async fn share(c: &Libc, object: u64, writes: bool, waits: bool) -> Outcome<()> {
    loop {
        match c.lock_word(object + DEPTH)? {
            0 if writes => return c.set_lock_word(object + DEPTH, WRITER),
            readers if !writes && readers != WRITER => {
                return c.set_lock_word(object + DEPTH, readers + 1);
            }
            _ => require(waits, EBUSY)?,
        }
        await_turn(c, object, None, async { Ok(()) }).await?;
    }
}

async fn unshare(c: &Libc, object: u64) -> Outcome<()> {
    let depth = c.lock_word(object + DEPTH)?;
    let left = if depth == WRITER { 0 } else { depth.checked_sub(1).ok_or(EPERM)? };
    c.set_lock_word(object + DEPTH, left)?;
    if left == 0 { announce(c, object, u32::MAX).await } else { Ok(()) }
}

/// Its one word is 0 before, 1 during, 2 during with waiters, and 3 after.
async fn once(c: &Libc, control: u64, function: u64) -> Outcome<()> {
    let state = control + Offset(c.word_size());
    if c.lock_word(state)? == 0 {
        c.set_lock_word(state, 1)?;
        c.call(function, &[]).await;
        let has_waiters = c.lock_word(state)? == 2;
        c.set_lock_word(state, 3)?;
        return if has_waiters { c.wake(state, u32::MAX).await } else { Ok(()) };
    }
    while c.lock_word(state)? != 3 {
        c.set_lock_word(state, 2)?;
        c.await_change(state, 2, None).await?;
    }
    Ok(())
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 50;
    "pthread_mutex_init"(mutex, attributes) => {
        let kind = if attributes == 0 { 0 } else { c.lock_word(attributes + STATE)? };
        clear(c, mutex).and(status(c.set_lock_word(mutex + KIND, kind)))?
    },
    "pthread_mutex_destroy"(mutex) => status(require(c.lock_word(mutex + STATE)? == 0, EBUSY))?,
    "pthread_mutex_lock"(mutex) => status(lock(c, mutex, true).await)?,
    "pthread_mutex_trylock"(mutex) => status(lock(c, mutex, false).await)?,
    "pthread_mutex_unlock"(mutex) => status(unlock(c, mutex).await)?,
    "pthread_mutexattr_init"(attributes) => status(c.set_lock_word(attributes + STATE, 0))?,
    "pthread_mutexattr_settype"(attributes, kind: u32) => status(require(kind <= RECURSIVE, EINVAL).and_then(|()| c.set_lock_word(attributes + STATE, kind)))?,

    "pthread_cond_init" | "pthread_rwlock_init"(object) => clear(c, object)?,
    "pthread_cond_wait"(condition, mutex) => status(wait(c, condition, mutex, None).await)?,
    "pthread_cond_timedwait"(condition, mutex, date) => status(wait(c, condition, mutex, Some(c.timespec(date)?)).await)?,
    "pthread_cond_signal"(condition) => status(announce(c, condition, 1).await)?,
    "pthread_cond_broadcast"(condition) => status(announce(c, condition, u32::MAX).await)?,

    "pthread_rwlock_rdlock"(object) => status(share(c, object, false, true).await)?,
    "pthread_rwlock_tryrdlock"(object) => status(share(c, object, false, false).await)?,
    "pthread_rwlock_wrlock"(object) => status(share(c, object, true, true).await)?,
    "pthread_rwlock_trywrlock"(object) => status(share(c, object, true, false).await)?,
    "pthread_rwlock_unlock"(object) => status(unshare(c, object).await)?,
    "pthread_once"(control, function) => status(once(c, control, function).await)?,

    // These have nothing to keep or to free.
    "pthread_mutexattr_destroy" | "pthread_mutexattr_setpshared" | "pthread_condattr_init" | "pthread_condattr_destroy" | "pthread_cond_destroy" | "pthread_rwlockattr_init" | "pthread_rwlockattr_destroy" | "pthread_rwlock_destroy"() => 0,
    // Mac OS X has no unnamed semaphores.
    "sem_init" | "sem_destroy"() => Err::<(), _>(ENOSYS)?,
};
