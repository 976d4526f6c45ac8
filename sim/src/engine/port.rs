//! The bus that instructions see: guest memory, plus a record of what they did with it.

use porbeagle_isa::bus::{Bus, Denied, Hint, Maintenance, Operands};

use super::blocks::BLOCK_LIMIT;
use super::devices::Attached;
use crate::memory::{Access, Memory, Refusal};

/// What an instruction did that a timing model may care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Read,
    Write,
    /// A load or a store that a device answered.
    DeviceRead,
    DeviceWrite,
    ZeroLine,
    Maintain(Maintenance),
    Hint(Hint),
    Operands(Operands),
}

/// One entry of a block's execution record.
///
/// The order keeps `size` off a word boundary, or the compiler reads it together with its
/// neighbours, which the host cannot forward from their separate stores.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct Effect {
    pub address: u64,
    pub action: Action,
    /// The instruction's place in its block.
    pub index: u8,
    pub transient: bool,
    pub size: u16,
}

impl Effect {
    /// Whether it crosses a multiple of `boundary`, which is a power of two.
    #[inline(always)]
    pub fn crosses(&self, boundary: u64) -> bool {
        (self.address & (boundary - 1)) + u64::from(self.size) > boundary
    }

    /// One word of the access of a multiple-word or string instruction.
    pub fn piece(&self, number: u8) -> Self {
        let offset = 4 * u16::from(number);
        let (address, size) =
            (self.address.wrapping_add(offset.into()), self.size.saturating_sub(offset));
        Self { address, size: size.min(4), ..*self }
    }
}

/// A block can have no more effects than a `u8` can count, which spares a bounds check.
const CAPACITY: usize = 256;

const UNUSUAL: u64 = CAPACITY as u64;

pub struct Port {
    pub memory: Memory,
    /// The place in its block of the instruction that is running.
    pub(super) index: usize,
    /// Whether that instruction must be the last, as after a store into translated code.
    pub(super) stops_block: bool,
    effects: [Effect; CAPACITY],
    recorded: u8,
    /// Grows by twice [`UNUSUAL`] with each block, so that nothing need be cleared.
    generation: u64,
    /// For each instruction, the generation of its last effect, plus that effect's place, plus
    /// [`UNUSUAL`] unless it is plain.
    last_effects: [u64; BLOCK_LIMIT],
    pub(super) refusal: Option<Refusal>,
    pub(super) devices: Option<Box<Attached>>,
}

/// The execution record of the block that has just run.
#[derive(Clone, Copy)]
pub struct Effects<'a>(&'a Port);

impl<'a> Effects<'a> {
    /// All of them, in program order.
    #[inline(always)]
    pub fn all(self) -> &'a [Effect] {
        &self.0.effects[..self.0.recorded.into()]
    }

    /// The place of the last effect of the instruction at `index`, if what is added to it is below
    /// `limit`.
    #[inline(always)]
    fn place(self, index: u8, limit: u64) -> Option<usize> {
        let place = self.0.last_effects[usize::from(index) % BLOCK_LIMIT] ^ self.0.generation;
        (place < limit).then_some(place as usize % CAPACITY)
    }

    /// The last effect of the instruction at `index`.
    #[inline(always)]
    pub fn of(self, index: u8) -> Option<&'a Effect> {
        self.place(index, 2 * UNUSUAL).map(|place| &self.0.effects[place])
    }

    /// The same if it is plain: a naturally aligned load or store of up to 16 bytes, which asks
    /// nothing special of the cache.
    #[inline(always)]
    pub fn plain(self, index: u8) -> Option<&'a Effect> {
        self.place(index, UNUSUAL).map(|place| &self.0.effects[place])
    }

    /// The effects of the instruction at `index`, from its last to its first.
    #[inline(always)]
    pub fn each_of(self, index: u8) -> impl Iterator<Item = &'a Effect> + use<'a> {
        let count = self.place(index, 2 * UNUSUAL).map_or(0, |place| place + 1);
        self.0.effects[..count].iter().rev().take_while(move |effect| effect.index == index)
    }

    /// What the instruction at `index` reported about its operands.
    pub fn operands(self, index: u8) -> impl Iterator<Item = Operands> + use<'a> {
        self.each_of(index).filter_map(|effect| match effect.action {
            Action::Operands(operands) => Some(operands),
            _ => None,
        })
    }
}

impl Port {
    pub fn new(memory: Memory) -> Self {
        let blank =
            Effect { address: 0, size: 0, index: 0, transient: false, action: Action::Read };
        Self {
            memory,
            index: 0,
            stops_block: false,
            effects: [blank; CAPACITY],
            recorded: 0,
            generation: 2 * UNUSUAL,
            last_effects: [0; BLOCK_LIMIT],
            refusal: None,
            devices: None,
        }
    }

    /// The access behind the latest [`Denied`].
    pub fn refusal(&self) -> Option<Refusal> {
        self.refusal
    }

    #[inline(always)]
    pub(super) fn begin_block(&mut self) {
        (self.stops_block, self.recorded) = (false, 0);
        self.generation += 2 * UNUSUAL;
    }

    #[inline(always)]
    pub(super) fn effects(&self) -> Effects<'_> {
        Effects(self)
    }

    /// Makes these the record of the block that has just run.
    pub(super) fn restore(&mut self, effects: impl Iterator<Item = Effect>) {
        (self.recorded, self.generation) = (0, self.generation + 2 * UNUSUAL);
        for effect in effects {
            self.index = effect.index.into();
            self.record(effect.address, effect.size.into(), effect.action);
            if effect.transient {
                self.last_access_is_transient();
            }
        }
    }

    #[inline(always)]
    fn record(&mut self, address: u64, size: usize, action: Action) {
        let is_plain = matches!(action, Action::Read | Action::Write)
            && matches!(size, 1 | 2 | 4 | 8 | 16)
            && address.is_multiple_of(size as u64);
        self.record_as(address, size as u16, action, if is_plain { 0 } else { UNUSUAL });
    }

    #[inline(always)]
    fn record_as(&mut self, address: u64, size: u16, action: Action, oddity: u64) {
        let (place, index) = (self.recorded, self.index as u8);
        self.effects[usize::from(place)] =
            Effect { address, size, index, transient: false, action };
        self.last_effects[self.index % BLOCK_LIMIT] = self.generation + oddity + u64::from(place);
        self.recorded = place.wrapping_add(1);
    }

    pub(super) fn remember(&mut self, outcome: Result<(), Refusal>) -> Result<(), Denied> {
        outcome.map_err(|refusal| {
            self.refusal = Some(refusal);
            Denied
        })
    }

    #[cold]
    #[inline(never)]
    fn read_slowly(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        let action = match self.memory.read(address, bytes) {
            Ok(()) => Action::Read,
            Err(refusal) => self.read_device(address, bytes, refusal)?,
        };
        self.record(address, bytes.len(), action);
        Ok(())
    }

    #[cold]
    #[inline(never)]
    fn write_slowly(&mut self, address: u64, bytes: &[u8], action: Action) -> Result<(), Denied> {
        let outcome = self.memory.write(address, bytes);
        if self.memory.has_stale_code() {
            self.stops_block = true;
        }
        let action = match outcome {
            Ok(()) => action,
            Err(refusal) => self.write_device(address, bytes, action, refusal)?,
        };
        self.record(address, bytes.len(), action);
        Ok(())
    }

    #[inline(always)]
    fn store(&mut self, address: u64, bytes: &[u8], action: Action) -> Result<(), Denied> {
        if !self.memory.try_write_quickly(address, bytes) {
            return self.write_slowly(address, bytes, action);
        }
        self.record(address, bytes.len(), action);
        Ok(())
    }

    fn is_readable(&self, address: u64) -> bool {
        self.memory.try_read_quickly(address, &mut [0])
            || self.memory.check(address, 1, Access::Read).is_ok()
                && self.memory.is_resident(address)
    }
}

impl Bus for Port {
    #[inline(always)]
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        if !self.memory.try_read_quickly(address, bytes) {
            return self.read_slowly(address, bytes);
        }
        self.record(address, bytes.len(), Action::Read);
        Ok(())
    }

    #[inline(always)]
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied> {
        self.store(address, bytes, Action::Write)
    }

    #[inline(always)]
    fn read_aligned(&mut self, address: u64, size: u8) -> Option<[u8; 8]> {
        let bytes = self.memory.readable_doubleword(address)?;
        self.record_as(address, size.into(), Action::Read, 0);
        Some(bytes)
    }

    #[inline(always)]
    fn write_aligned(&mut self, address: u64, size: u8) -> Option<&mut [u8; 8]> {
        let frame = self.memory.writable_frame(address)?;
        self.record_as(address, size.into(), Action::Write, 0);
        self.memory.doubleword_mut(frame, address)
    }

    fn zero_line(&mut self, address: u64, size: u16) -> Result<(), Denied> {
        self.store(address, &[0; crate::machine::MAX_LINE_BYTES][..size.into()], Action::ZeroLine)
    }

    #[inline(always)]
    fn require_cached(&mut self, address: u64) -> Result<(), Denied> {
        self.refuse_device(address, Access::Read)
    }

    fn maintain(&mut self, address: u64, operation: Maintenance) -> Result<(), Denied> {
        if operation != Maintenance::FlushAll && !self.is_device(address) {
            let outcome = self.memory.reach(address, 1, Access::Read);
            self.remember(outcome)?;
        }
        self.record(address, 1, Action::Maintain(operation));
        Ok(())
    }

    /// The hardware drops a prefetch of memory that a load could not read, and ends a stream there.
    fn hint(&mut self, address: u64, mut hint: Hint) {
        if let Hint::StartStream(stream) = &mut hint {
            let starts = (0..stream.blocks.into())
                .map(|n: i64| address.wrapping_add_signed(n * i64::from(stream.stride)));
            stream.blocks = starts.take_while(|&start| self.is_readable(start)).count() as u16;
        }
        if matches!(hint, Hint::StopStream(_)) || self.is_readable(address) {
            self.record(address, 1, Action::Hint(hint));
        }
    }

    fn last_access_is_transient(&mut self) {
        self.effects[usize::from(self.recorded.wrapping_sub(1))].transient = true;
        self.last_effects[self.index % BLOCK_LIMIT] |= UNUSUAL;
    }

    #[inline(always)]
    fn operands(&mut self, operands: Operands) {
        self.record(0, 0, Action::Operands(operands));
    }
}
