//! EFLAGS, kept so that an instruction sets it with a few plain stores.

/// The flags that a user program can change. Parity and adjust are worked out when they are read.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Flags {
    pub(super) carry: bool,
    pub(super) overflow: bool,
    pub(super) zero: bool,
    pub(super) sign: bool,
    /// PF is set if this has an even number of ones.
    parity_source: u8,
    /// AF is bit 4 of this.
    adjust_source: u8,
    pub(super) direction: bool,
    /// Those of `INERT` that are set.
    inert: u32,
}

const CARRY: u32 = 1;
const PARITY: u32 = 1 << 2;
const ADJUST: u32 = 1 << 4;
const ZERO: u32 = 1 << 6;
const SIGN: u32 = 1 << 7;
const DIRECTION: u32 = 1 << 10;
const OVERFLOW: u32 = 1 << 11;

/// Bit 1, and the interrupt flag, which a user program cannot clear.
const ALWAYS_SET: u32 = 1 << 1 | 1 << 9;

/// NT, AC and ID. A program toggles the last two to tell a 386 and a 486 from later processors.
const INERT: u32 = 1 << 14 | 1 << 18 | 1 << 21;

impl Flags {
    /// The flags from a value of EFLAGS, less those that a user program cannot change.
    pub fn from_bits(bits: u32) -> Self {
        Self {
            carry: bits & CARRY != 0,
            overflow: bits & OVERFLOW != 0,
            zero: bits & ZERO != 0,
            sign: bits & SIGN != 0,
            parity_source: u8::from(bits & PARITY == 0),
            adjust_source: (bits & ADJUST) as u8,
            direction: bits & DIRECTION != 0,
            inert: bits & INERT,
        }
    }

    /// EFLAGS.
    pub fn bits(&self) -> u32 {
        let flags = [
            (self.carry, CARRY),
            (self.parity(), PARITY),
            (self.adjust(), ADJUST),
            (self.zero, ZERO),
            (self.sign, SIGN),
            (self.direction, DIRECTION),
            (self.overflow, OVERFLOW),
        ];
        flags.iter().fold(ALWAYS_SET | self.inert, |all, &(set, bit)| all | (bit * u32::from(set)))
    }

    #[inline(always)]
    pub(super) fn parity(&self) -> bool {
        self.parity_source.count_ones() & 1 == 0
    }

    pub(super) fn adjust(&self) -> bool {
        u32::from(self.adjust_source) & ADJUST != 0
    }

    /// Sets AF from the exclusive or of two operands and their sum or difference.
    #[inline(always)]
    pub(super) fn set_adjust(&mut self, carries: u64) {
        self.adjust_source = carries as u8;
    }

    /// Sets ZF, SF and PF from a result of `bits` bits.
    #[inline(always)]
    pub(super) fn set_result(&mut self, result: u64, bits: u32) {
        let aligned = (result << (64 - bits)) as i64;
        (self.zero, self.sign, self.parity_source) = (aligned == 0, aligned < 0, result as u8);
    }

    /// The flags of a floating-point comparison, where `None` is unordered.
    #[inline]
    pub(super) fn set_ordering(&mut self, ordering: Option<std::cmp::Ordering>) {
        self.zero = ordering.is_none_or(|ordering| ordering.is_eq());
        self.carry = ordering.is_none_or(|ordering| ordering.is_lt());
        self.parity_source = u8::from(ordering.is_some());
        (self.overflow, self.sign, self.adjust_source) = (false, false, 0);
    }

    /// Whether a condition holds, by its number in the encodings of `jcc`, `setcc` and `cmovcc`.
    #[inline(always)]
    pub(super) fn holds(&self, condition: u8) -> bool {
        let plain = match condition >> 1 {
            0 => self.overflow,
            1 => self.carry,
            2 => self.zero,
            3 => self.carry | self.zero,
            4 => self.sign,
            5 => self.parity(),
            6 => self.sign != self.overflow,
            _ => self.zero | (self.sign != self.overflow),
        };
        plain != (condition & 1 != 0)
    }
}

impl Default for Flags {
    fn default() -> Self {
        Self::from_bits(0)
    }
}

impl PartialEq for Flags {
    fn eq(&self, other: &Self) -> bool {
        self.bits() == other.bits()
    }
}
