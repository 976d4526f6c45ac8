//! Signals. The kernel has Linux's numbers, and calls `_sigtramp`, which calls the program's handler.

use super::errno::*;
use super::files::{field, words};
use super::{Libc, Outcome, Routine, routines};

/// The kernel's number for each of Darwin's, from 1.
const NUMBERS: [u8; 31] = [
    1, 2, 3, 4, 5, 6, 16, 8, 9, 7, 11, 31, 13, 14, 15, 23, 19, 20, 18, 17, 21, 22, 29, 24, 25, 26,
    27, 28, 30, 10, 12,
];

const SIGABRT: u32 = 6;
const SIG_IGN: u64 = 1;

const SA_RESTART: u64 = 2;
const SA_RESETHAND: u64 = 4;
/// Darwin's flags with the kernel's: `SA_ONSTACK`, those two, and `SA_NODEFER`.
const FLAGS: [(u64, u64); 4] =
    [(1, 0x0800_0000), (SA_RESTART, 0x1000_0000), (SA_RESETHAND, 0x8000_0000), (0x10, 0x4000_0000)];
const KERNEL_SIGINFO: u64 = 4;

const SIG_BLOCK: u32 = 1;
const SIG_UNBLOCK: u32 = 2;
pub const SIG_SETMASK: u32 = 3;

/// Each signal's handler, mask and flags, as the program gave them.
#[derive(Default)]
struct Actions([[u64; 3]; 32]);

fn kernel_number(signal: u32) -> Outcome {
    let number = if signal == 0 { Some(&0) } else { NUMBERS.get(signal as usize - 1) };
    Ok((*number.ok_or(EINVAL)?).into())
}

fn own_number(kernels: u64) -> u64 {
    NUMBERS.iter().position(|&it| u64::from(it) == kernels).map_or(0, |index| index as u64 + 1)
}

fn kernel_set(set: u64) -> u64 {
    NUMBERS.iter().enumerate().map(|(index, number)| (set >> index & 1) << (number - 1)).sum()
}

fn own_set(set: u64) -> u64 {
    NUMBERS.iter().enumerate().map(|(index, number)| (set >> (number - 1) & 1) << index).sum()
}

fn member(signal: u32) -> Outcome {
    require((1..32).contains(&signal), EINVAL).map(|()| 1 << (signal - 1))
}

/// Returns the action before.
async fn act(c: &Libc, signal: u32, new: Option<[u64; 3]>) -> Outcome<[u64; 3]> {
    member(signal)?;
    let before = c.with(|actions: &mut Actions| actions.0[signal as usize]);
    if let Some(new @ [handler, mask, flags]) = new {
        let trampoline = c.hardware(|it| it.find_symbol(None, "_sigtramp")).await.unwrap_or(0);
        let flags: u64 = FLAGS.iter().filter(|(own, _)| flags & own != 0).map(|it| it.1).sum();
        let action = [
            if handler <= SIG_IGN { handler } else { trampoline },
            flags | KERNEL_SIGINFO,
            0,
            kernel_set(mask),
        ];
        c.kernel_with("rt_sigaction", &[kernel_number(signal)?, 0, 8], 1, &words(&action)).await?;
        c.with(|actions: &mut Actions| actions.0[signal as usize] = new);
    }
    Ok(before)
}

async fn sigaction(c: &Libc, signal: u32, new: u64, old: u64) -> Outcome<i32> {
    let word = c.word_size();
    let new = if new == 0 {
        None
    } else {
        Some([c.word(new)?, c.integer(new + word, 4)?, c.integer(new + word + 4, 4)?])
    };
    let [handler, mask, flags] = act(c, signal, new).await?;
    c.put_if_wanted(old, &[(handler, word), (mask, 4), (flags, 4)]).map(|()| 0)
}

/// The kernel's `siginfo_t` is in the processor's own layout here. The handler's context is zeros.
async fn trampoline(c: &Libc, kernels: u64, info: u64) -> Outcome<()> {
    const CONTEXT: u64 = 128;
    let (signal, word) = (own_number(kernels), c.word_size());
    let [handler, ..] = c.with(|actions: &mut Actions| {
        let action = actions.0[signal as usize];
        actions.0[signal as usize][0] = if action[2] & SA_RESETHAND == 0 { action[0] } else { 0 };
        action
    });
    let (code, address) = (c.integer(info.wrapping_add(8), 4)?, c.word(info + 8 + word)?);
    let own = c.scratch(2 * CONTEXT).await?;
    c.put(
        own.address,
        &[(signal, 4), (0, 4), (code, 4), (0, 12), (address, word), (0, CONTEXT + 64)],
    )?;
    c.call(handler, &[signal, own.address, own.address + CONTEXT]).await;
    Ok(())
}

impl Libc {
    /// Changes the thread's mask, if there is a `set`, and returns the mask before.
    pub async fn change_mask(&self, how: u32, set: Option<u64>) -> Outcome {
        let masks = self.scratch(16).await?;
        self.write(masks.address, &words(&[kernel_set(set.unwrap_or(0))]))?;
        let how = if set.is_some() { how } else { SIG_BLOCK };
        self.kernel(
            "rt_sigprocmask",
            &[u64::from(how).wrapping_sub(1), masks.address, masks.address + 8, 8],
        )
        .await?;
        Ok(own_set(field(&self.read(masks.address + 8, 8)?, 0, 8)))
    }

    /// `thread` is the kernel's id.
    pub async fn signal_thread(&self, thread: u64, signal: u32) -> Outcome {
        self.kernel("tkill", &[thread, kernel_number(signal)?]).await
    }

    async fn raise(&self, signal: u32) -> Outcome {
        self.signal_thread(self.kernel_thread_id(), signal).await
    }

    pub async fn abort(&self) -> Outcome<()> {
        self.or((), self.flush_all().await)?;
        self.change_mask(SIG_UNBLOCK, Some(member(SIGABRT)?)).await?;
        self.raise(SIGABRT).await?;
        act(self, SIGABRT, Some([0; 3])).await?;
        self.raise(SIGABRT).await.map(drop)
    }
}

async fn sigprocmask(c: &Libc, how: u32, new: u64, old: u64) -> Outcome<i32> {
    let before = c.change_mask(how, if new == 0 { None } else { Some(c.integer(new, 4)?) }).await?;
    c.put_if_wanted(old, &[(before, 4)]).map(|()| 0)
}

async fn sigaltstack(c: &Libc, new: u64, old: u64) -> Outcome<i32> {
    const DISABLED: [u64; 2] = [4, 2];
    let (word, mut wanted) = (c.word_size(), [0; 3]);
    if new != 0 {
        let (base, size) = (c.word(new)?, c.word(new + word)?);
        let flags = if c.integer(new + 2 * word, 4)? & DISABLED[0] != 0 { DISABLED[1] } else { 0 };
        wanted = [base, flags, size];
    }
    let stacks = c.scratch(48).await?;
    c.write(stacks.address, &words(&wanted))?;
    c.kernel("sigaltstack", &[if new == 0 { 0 } else { stacks.address }, stacks.address + 24])
        .await?;
    let before = c.read(stacks.address + 24, 24)?;
    let flags = Some(field(&before, 8, 4)).filter(|&it| it != DISABLED[1]).unwrap_or(DISABLED[0]);
    c.put_if_wanted(old, &[(field(&before, 0, 8), word), (field(&before, 16, 8), word), (flags, 4)])
        .map(|()| 0)
}

#[rustfmt::skip]
pub const ROUTINES: &[Routine] = routines! { c, 60;
    "sigaction"(signal: u32, new, old) => sigaction(c, signal, new, old).await?,
    "signal" | "bsd_signal" | "sigset"(signal: u32, handler) => act(c, signal, Some([handler, 0, SA_RESTART])).await?[0],
    "siginterrupt"(signal: u32, interrupts: i32) => {
        let [handler, mask, flags] = act(c, signal, None).await?;
        act(c, signal, Some([handler, mask, flags & !SA_RESTART | if interrupts == 0 { SA_RESTART } else { 0 }])).await.map(|_| 0)?
    },
    "_sigtramp"(signal: u32, info) => trampoline(c, signal.into(), info).await?,
    "sigaltstack"(new, old) => sigaltstack(c, new, old).await?,

    "sigprocmask" | "pthread_sigmask"(how: u32, new, old) => sigprocmask(c, how, new, old).await?,
    "sigblock"(set: u32) => c.change_mask(SIG_BLOCK, Some(set.into())).await?,
    "sigsetmask"(set: u32) => c.change_mask(SIG_SETMASK, Some(set.into())).await?,
    "sigemptyset"(set) => c.set_integer(set, 4, 0).map(|()| 0)?,
    "sigfillset"(set) => c.set_integer(set, 4, u64::MAX).map(|()| 0)?,
    "sigaddset"(set, signal: u32) => c.set_integer(set, 4, c.integer(set, 4)? | member(signal)?).map(|()| 0)?,
    "sigdelset"(set, signal: u32) => c.set_integer(set, 4, c.integer(set, 4)? & !member(signal)?).map(|()| 0)?,
    "sigismember"(set, signal: u32) => c.integer(set, 4)? & member(signal)? != 0,
    "sigpending"(set) => c.set_integer(set, 4, own_set(field(&c.kernel_with("rt_sigpending", &[], 0, &[0; 8]).await?.1, 0, 8))).map(|()| 0)?,

    "kill"(process, signal: u32) => c.kernel("kill", &[process, kernel_number(signal)?]).await?,
    "raise"(signal: u32) => c.raise(signal).await?,
    "abort"() => c.abort().await?,
    "pause"() => c.kernel("pause", &[]).await?,
    "sigsuspend"(set) => c.kernel_with("rt_sigsuspend", &[], 0, &words(&[kernel_set(c.integer(set, 4)?)])).await?.0,
    "sigwait"(set, result) => {
        let (signal, _) = c.kernel_with("rt_sigtimedwait", &[], 0, &words(&[kernel_set(c.integer(set, 4)?)])).await?;
        c.set_integer(result, 4, own_number(signal)).map(|()| 0)?
    },
};
