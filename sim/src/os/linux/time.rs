//! Virtual time. It starts at a fixed date, runs with the guest's cycles, and jumps over sleeps.

use super::abi::signed;
use super::errno::*;
use super::{Call, Failure, Outcome, deadlock, require};

pub const SECOND: u64 = 1_000_000_000;
/// When every process starts: midnight UTC on 1 January 2006, in nanoseconds since 1970.
pub const EPOCH: u64 = 1_136_073_600 * SECOND;
/// The unit of `times` and of `/proc`.
pub const TICKS_PER_SECOND: u64 = 100;

const CLOCK_REALTIME: i32 = 0;
const CLOCK_MONOTONIC: i32 = 1;
const TIMER_ABSTIME: u64 = 1;

/// The fraction in a `timespec` or a `timeval`, in nanoseconds.
#[derive(Clone, Copy)]
pub enum Unit {
    Nano = 1,
    Micro = 1000,
}

/// The members of a `timespec` or `timeval`, each of `width` bytes.
pub fn split(time: u64, width: usize, unit: Unit) -> [(u64, usize); 2] {
    [(time / SECOND, width), (time % SECOND / unit as u64, width)]
}

pub struct Clock {
    megahertz: u64,
    /// In nanoseconds.
    slept: u64,
}

impl Clock {
    pub fn new(megahertz: u64) -> Self {
        Self { megahertz, slept: 0 }
    }

    /// The cycles that went by while the process slept.
    pub fn idle_cycles(&self) -> u64 {
        (u128::from(self.slept) * u128::from(self.megahertz) / 1000) as u64
    }
}

impl Call<'_> {
    /// The nanoseconds for which the process has run.
    pub(super) fn cpu_time(&self) -> u64 {
        (u128::from(self.cycles) * 1000 / u128::from(self.kernel.clock.megahertz)) as u64
    }

    pub(super) fn uptime(&self) -> u64 {
        self.cpu_time().saturating_add(self.kernel.clock.slept)
    }

    pub(super) fn date(&self) -> u64 {
        self.uptime().saturating_add(EPOCH)
    }

    fn read_clock(&self, clock: i32) -> Outcome {
        match clock {
            // Also its coarse, alarm and TAI forms.
            CLOCK_REALTIME | 5 | 8 | 11 => Ok(self.date()),
            // Also its raw, coarse, boot-time and alarm forms.
            CLOCK_MONOTONIC | 4 | 6 | 7 | 9 => Ok(self.uptime()),
            // A negative number is the CPU time of a given process or thread.
            2 | 3 | ..0 => Ok(self.cpu_time()),
            _ => Err(EINVAL.into()),
        }
    }

    /// Lets `duration` go by at no cost. With none, nothing could ever end the wait.
    pub(super) fn wait(&mut self, duration: Option<u64>, what: &str) -> Outcome {
        let Some(duration) = duration else { return deadlock(what) };
        self.kernel.clock.slept = self.kernel.clock.slept.saturating_add(duration);
        Ok(0)
    }

    /// The time in a structure, or nothing for a null pointer.
    pub(super) fn timeout(&mut self, at: u64, width: usize, unit: Unit) -> Outcome<Option<u64>> {
        if at == 0 {
            return Ok(None);
        }
        let [seconds, fraction] = self.user.get(at, [width; 2])?;
        // The fraction is a `long`, padded if the seconds are wider.
        let fraction = (fraction & self.abi.word_max()).saturating_mul(unit as u64);
        require(signed(seconds, width) >= 0 && fraction < SECOND, EINVAL)?;
        Ok(Some(seconds.saturating_mul(SECOND).saturating_add(fraction)))
    }

    pub(super) fn time(&mut self, result: u64) -> Outcome {
        let seconds = self.date() / SECOND;
        self.user.put_if_wanted(result, &[(seconds, self.abi.word)])?;
        Ok(seconds)
    }

    pub(super) fn gettimeofday(&mut self, result: u64, zone: u64) -> Outcome {
        self.user.put_if_wanted(result, &split(self.date(), self.abi.word, Unit::Micro))?;
        self.user.put_if_wanted(zone, &[(0, 8)])
    }

    pub(super) fn clock_gettime(&mut self, clock: i32, result: u64, width: usize) -> Outcome {
        self.user.put(result, &split(self.read_clock(clock)?, width, Unit::Nano))
    }

    pub(super) fn clock_getres(&mut self, clock: i32, result: u64, width: usize) -> Outcome {
        self.read_clock(clock)?;
        self.user.put_if_wanted(result, &split(1, width, Unit::Nano))
    }

    pub(super) fn clock_nanosleep(
        &mut self,
        clock: i32,
        flags: u64,
        request: u64,
        width: usize,
    ) -> Outcome {
        let now = self.read_clock(clock)?;
        let time = self.timeout(request, width, Unit::Nano)?.ok_or(EFAULT)?;
        let duration = if flags & TIMER_ABSTIME == 0 { time } else { time.saturating_sub(now) };
        self.wait(Some(duration), "sleeps")
    }

    pub(super) fn times(&mut self, result: u64) -> Outcome {
        let (tick, word) = (SECOND / TICKS_PER_SECOND, self.abi.word);
        self.user.put_if_wanted(result, &[(self.cpu_time() / tick, word), (0, 3 * word)])?;
        Ok(self.uptime() / tick)
    }

    /// All time counts as user time, and the fourteen event counts are zero.
    pub(super) fn getrusage(&mut self, who: i32, result: u64) -> Outcome {
        const CHILDREN: i32 = -1;
        require((CHILDREN..=1).contains(&who), EINVAL)?;
        let time = if who == CHILDREN { 0 } else { self.cpu_time() };
        let [seconds, fraction] = split(time, self.abi.word, Unit::Micro);
        self.user.put(result, &[seconds, fraction, (0, 16 * self.abi.word)])
    }

    /// With one thread there is nobody to wake, and a wait can only time out.
    pub(super) fn futex(
        &mut self,
        address: u64,
        operation: u64,
        expected: u32,
        timeout: u64,
        width: usize,
    ) -> Outcome {
        const WAIT: u64 = 0;
        const WAKE: u64 = 1;
        const REQUEUE: u64 = 3;
        const WAIT_BITSET: u64 = 9;
        const WAKE_BITSET: u64 = 10;
        const USES_REALTIME: u64 = 0x100;
        require(address.is_multiple_of(4), EINVAL)?;
        let start = match operation & 0x7f {
            WAKE | REQUEUE | WAKE_BITSET => return Ok(0),
            WAIT => 0,
            WAIT_BITSET if operation & USES_REALTIME != 0 => self.date(),
            WAIT_BITSET => self.uptime(),
            other => return Err(Failure::NotSimulated(format!("`futex` with operation {other}"))),
        };
        let end = self.timeout(timeout, width, Unit::Nano)?;
        require(self.user.get(address, [4])? == [u64::from(expected)], EAGAIN)?;
        self.wait(end.map(|end| end.saturating_sub(start)), "waits on a lock or condition")?;
        Err(ETIMEDOUT.into())
    }
}
