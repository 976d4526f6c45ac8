//! Everything that an instruction can do outside its registers.

/// An access that memory refused. The bus remembers the address and the reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Denied;

/// Memory as instructions see it, and the channel for facts that only a timing model cares about.
///
/// An access happens whole or not at all, so a handler that writes its registers after its last
/// access faults precisely.
pub trait Bus {
    /// Fills `bytes` from memory, as one access.
    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Denied>;

    /// Stores `bytes`, as one access.
    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Denied>;

    /// Makes a naturally aligned read of up to eight bytes, and gives the whole doubleword that holds
    /// them. It may decline, and [`Self::read`] is then used.
    fn read_aligned(&mut self, _address: u64, _size: u8) -> Option<[u8; 8]> {
        None
    }

    /// The same for a write. The caller changes only those bytes.
    fn write_aligned(&mut self, _address: u64, _size: u8) -> Option<&mut [u8; 8]> {
        None
    }

    /// Clears `size` bytes by claiming their cache line without reading it.
    fn zero_line(&mut self, address: u64, size: u16) -> Result<(), Denied>;

    /// Denies an address that is a device's, before an access that only cached memory can take.
    fn require_cached(&mut self, _address: u64) -> Result<(), Denied> {
        Ok(())
    }

    /// Acts on the cache line at `address`, which must be readable.
    fn maintain(&mut self, address: u64, operation: Maintenance) -> Result<(), Denied>;

    /// Asks for data ahead of its use. A hint never faults.
    fn hint(&mut self, address: u64, hint: Hint);

    /// Says that the data of the access just made will not be used again soon.
    fn last_access_is_transient(&mut self);

    /// Reports a property of the operands that changes how long some processors take.
    fn operands(&mut self, operands: Operands);
}

/// An operation on one cache line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Maintenance {
    /// Write the line to memory if it is modified, and keep it.
    Clean,
    /// Write the line to memory if it is modified, and drop it.
    Flush,
    /// The same for every line of every cache. The address means nothing.
    FlushAll,
    /// Drop the line from the instruction cache.
    InvalidateCode,
}

/// A request to prefetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Fetch one line.
    Touch,
    /// Fetch one line, but no nearer than the L2 cache.
    TouchOuter,
    /// Fetch one line that will be used once, disturbing the caches as little as possible.
    TouchTransient,
    /// Fetch this line and those that follow it in one direction.
    TouchOnward {
        /// Whether addresses fall.
        descending: bool,
    },
    /// Start a strided stream, in place of any with the same id.
    StartStream(Stream),
    /// Stop the stream with this id, or all of them.
    StopStream(Option<u8>),
}

/// The shape of a strided prefetch stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    /// Which engine runs it.
    pub id: u8,
    /// Whether its lines should be the first to leave the cache.
    pub transient: bool,
    /// Bytes in each block.
    pub block_bytes: u16,
    /// The number of blocks.
    pub blocks: u16,
    /// Bytes from the start of one block to the start of the next.
    pub stride: i32,
}

/// A property of an instruction's operands that timing can depend on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operands {
    /// The multiplier fits in this many bits, sign included. Every word multiply reports it.
    MultiplierBits(u8),
    /// The quotient has this many bits. Every x86 integer divide reports it.
    QuotientBits(u8),
    /// Floating-point work met denormal numbers. Reported only when it did.
    Denormal {
        /// How many inputs were denormal.
        inputs: u8,
        /// Whether the result was.
        result: bool,
    },
    /// AltiVec was put in Java mode, or in the other. Every write of its status register reports it.
    JavaMode(bool),
    /// The summary overflow bit changed.
    SummaryOverflowChanged,
}
