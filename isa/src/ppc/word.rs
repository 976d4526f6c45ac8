//! The fields of an instruction word, under the names that the architecture books give them.

/// One 32-bit instruction. Bit 0 is the most significant, as in the manuals.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u32);

impl Word {
    /// Bits `first` to `last`, inclusive.
    #[inline]
    pub const fn bits(self, first: u32, last: u32) -> u32 {
        self.0 << first >> (31 - last + first)
    }

    /// One bit.
    #[inline]
    pub const fn bit(self, number: u32) -> bool {
        self.bits(number, number) != 0
    }

    /// The target register, of any register file.
    #[inline]
    pub const fn rt(self) -> usize {
        self.bits(6, 10) as usize
    }

    /// The source register of stores and logical operations, in the same place as `rt`.
    #[inline]
    pub const fn rs(self) -> usize {
        self.rt()
    }

    /// The first operand register.
    #[inline]
    pub const fn ra(self) -> usize {
        self.bits(11, 15) as usize
    }

    /// The second operand register.
    #[inline]
    pub const fn rb(self) -> usize {
        self.bits(16, 20) as usize
    }

    /// The third operand register of floating-point and vector instructions.
    #[inline]
    pub const fn rc(self) -> usize {
        self.bits(21, 25) as usize
    }

    /// The target condition register field.
    #[inline]
    pub(crate) const fn bf(self) -> usize {
        self.bits(6, 8) as usize
    }

    /// The source condition register field.
    #[inline]
    pub(crate) const fn bfa(self) -> usize {
        self.bits(11, 13) as usize
    }

    /// The 16-bit immediate, sign-extended.
    #[inline]
    pub const fn si(self) -> u64 {
        self.0 as i16 as u64
    }

    /// The 16-bit immediate, zero-extended.
    #[inline]
    pub const fn ui(self) -> u64 {
        self.0 as u16 as u64
    }

    /// The Rc bit: record the result in the condition register.
    #[inline]
    pub const fn records(self) -> bool {
        self.bit(31)
    }

    /// The OE bit: record overflow in XER.
    #[inline]
    pub(crate) const fn oe(self) -> bool {
        self.bit(21)
    }

    /// The special register number, whose halves are stored swapped.
    #[inline]
    pub const fn spr(self) -> u32 {
        self.bits(16, 20) << 5 | self.bits(11, 15)
    }

    /// The condition register fields that FXM selects.
    pub fn selected_fields(self) -> impl Iterator<Item = usize> {
        (0..8).filter(move |&field| self.bit(12 + field as u32))
    }

    /// The byte count of `lswi` and `stswi`, where 0 stands for 32.
    pub const fn nb(self) -> usize {
        if self.rb() == 0 { 32 } else { self.rb() }
    }

    /// The LK bit: save the return address.
    #[inline]
    pub const fn links(self) -> bool {
        self.bit(31)
    }

    /// Whether BO asks a conditional branch to test a condition register bit.
    #[inline]
    pub const fn tests_condition(self) -> bool {
        !self.bit(6)
    }

    /// Whether BO asks a conditional branch to decrement and test CTR.
    #[inline]
    pub const fn decrements_count(self) -> bool {
        !self.bit(8)
    }
}
