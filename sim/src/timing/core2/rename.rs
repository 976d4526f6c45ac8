//! Renaming: its width, the buffers that it allocates, the ports through which it reads retired
//! registers, and the values that it must put together first.

use super::front::Stage;
use super::uop::{Stack, Tracked, Uop, loose};
use super::{Pipeline, RESULT_TO_RETIREMENT, Turn};
use crate::Cause;
use crate::timing::Stamp;
use crate::timing::pipelined::{State, Visitor};

/// A result is taken to be in flight, and free to read, for so many cycles after it is ready.
pub const IN_FLIGHT: u64 = 4;

#[derive(Clone, Default)]
pub struct Renamer {
    pub stage: Stage,
    /// A bit for each retired register that has been read in this cycle.
    read: u64,
    /// The ports that those reads have taken.
    ports_used: usize,
    has_read_index: bool,
    pub loose: loose::Set,
}

impl State for Renamer {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        let Self { stage, read, ports_used, has_read_index, loose } = self;
        stage.visit(visitor);
        visitor.number(read);
        ports_used.visit(visitor);
        has_read_index.visit(visitor);
        visitor.number(loose);
    }
}

impl Pipeline {
    /// Begins a new cycle of renaming.
    #[inline(always)]
    fn rename_at(&mut self, time: Stamp) {
        let renamer = &mut self.renamer;
        renamer.stage = Stage::at(time);
        (renamer.read, renamer.ports_used, renamer.has_read_index) = (0, 0, false);
        self.schedule.advance_to(time.cycle());
    }

    /// Renames nothing more before `time`.
    #[inline(always)]
    pub(super) fn hold_renaming(&mut self, time: Stamp) {
        if time.cycle() > self.origin_cycle() {
            self.rename_at(time);
        }
    }

    /// The same, and charges the gap to the instruction that made it.
    #[inline(always)]
    pub(super) fn stall_renaming(&mut self, time: Stamp, turn: &mut Turn) {
        if time.cycle() > self.origin_cycle() {
            self.rename_at(time);
            self.starve_until(time, turn);
        }
    }

    /// Finds a place for a fused micro-op that needs `entries` of the reservation station, and
    /// whose other buffers have room from `room`.
    #[inline(always)]
    pub(super) fn allocate(&mut self, entries: usize, room: Stamp) {
        let Stage { time, taken } = self.renamer.stage;
        let is_full = taken >= self.spec.width.rename;
        let next = time.because(Cause::Throughput) + is_full.into();
        self.hold_renaming(next.max(self.reorder.oldest()).max(room));
        let others = self.spec.queues.station.saturating_sub(entries);
        if self.schedule.waiting() > others {
            let cycle = self.schedule.drain_to(others);
            self.rename_at(Stamp::new(cycle, Cause::QueueFull));
        }
        self.renamer.stage.taken += 1;
    }

    /// Returns when a micro-op's sources are ready. Those that have retired are read through a few
    /// ports, with one more for an index. If the cycle's micro-ops need more, they take longer.
    #[inline(always)]
    pub(super) fn read_sources(&mut self, uop: &Uop) -> Stamp {
        let times = uop.sources.map(|source| self.ready[source.place()]);
        let retired_before = self.renamer.stage.time.because(Cause::Fetch) - IN_FLIGHT;
        let bit = |n: usize| {
            u64::from(times[n] < retired_before) << uop.sources[n].place()
                & ((1 << Tracked::ARCHITECTED) - 1)
        };
        let bits = [bit(0), bit(1), bit(2)];
        let reads_index = uop.indexed & (bits[1] != 0);
        let read = |renamer: &mut Renamer| {
            for bit in bits {
                renamer.ports_used += usize::from(bit & !renamer.read != 0);
                renamer.read |= bit;
            }
            renamer.has_read_index |= reads_index;
        };
        let allowed = self.spec.width.register_reads;
        read(&mut self.renamer);
        if self.renamer.ports_used > allowed + usize::from(self.renamer.has_read_index) {
            let Stage { time, taken } = self.renamer.stage;
            self.rename_at(time.because(Cause::Decode) + 1);
            self.renamer.stage.taken = taken;
            read(&mut self.renamer);
            self.renamer.ports_used =
                self.renamer.ports_used.min(allowed + usize::from(reads_index));
        }
        times[0].max(times[1]).max(times[2])
    }

    /// Puts together the `pieces` that an instruction reads.
    #[inline(never)]
    pub(super) fn join(&mut self, pieces: loose::Set, turn: &mut Turn) {
        if pieces & loose::STACK_OFFSET != 0 {
            self.renamer.loose &= !loose::STACK_OFFSET;
            self.insert(&Uop::update(Tracked::SP), turn);
        }
        if pieces & loose::FLAGS != 0 {
            self.renamer.loose &= !loose::FLAGS;
            self.wait_for_flags(turn);
        }
        let high_bytes = (pieces / loose::HIGH_BYTE) & 0xf;
        let mut registers = (pieces | (pieces / loose::WORD)) & 0xffff | high_bytes;
        while registers != 0 {
            let (number, bit) = (registers.trailing_zeros(), registers & registers.wrapping_neg());
            registers -= bit;
            let is_high = high_bytes & bit != 0;
            self.renamer.loose &=
                !((bit * (loose::LOW_BYTE | loose::WORD)) | ((bit & 0xf) * loose::HIGH_BYTE));
            if self.renamer.loose & (bit * loose::ZEROED) == 0 {
                let merge = Uop::update(Tracked::gpr(number as usize));
                for _ in 0..=u8::from(is_high) {
                    self.insert(&merge, turn);
                }
                let time = self.renamer.stage.time.because(Cause::PartialWrite);
                self.stall_renaming(time + self.spec.timing.partial_register.into(), turn);
            }
        }
    }

    /// Flags from different instructions come together only in retirement.
    fn wait_for_flags(&mut self, turn: &mut Turn) {
        let penalty = u64::from(self.spec.timing.partial_flags);
        if self.ready[Tracked::FLAGS.place()].cycle() + IN_FLIGHT >= self.origin_cycle() {
            let finished = self.retirement.time.because(Cause::PartialWrite) - RESULT_TO_RETIREMENT;
            self.stall_renaming(finished + penalty, turn);
        }
    }

    pub(super) fn rename_stack(&mut self, change: Stack) {
        let stack = &mut self.ready[Tracked::st(0).place()..][..8];
        match change {
            Stack::Turn(pops) => stack.rotate_left(pops.into()),
            Stack::Exchange(other) => stack.swap(0, other.into()),
        }
    }
}
