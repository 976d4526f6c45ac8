//! What an instruction computes, and from what, in terms that suit any instruction set.

use smallvec::SmallVec;

/// The kinds of work about which there is something to say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    IntegerDivide,
    FloatDivide,
    SquareRoot,
    /// Any other arithmetic on floats, scalar or vector.
    FloatArithmetic,
    /// It leaves an integer in a float register.
    FloatToInteger,
    /// It rounds to single precision, or widens to double.
    ChangePrecision,
    /// It reads or sets rounding modes and exception flags.
    FloatStatus,
    VectorStatus,
    /// It moves the return address to or from the link register.
    LinkMove,
    CountMove,
    /// It adds or subtracts with the carry.
    CarryIn,
    /// It moves or combines fields of the condition register.
    ConditionMove,
    /// A fence or an atomic operation.
    Barrier,
    /// It loads or stores a run of registers.
    Multiple,
    /// It learns its own address, for position-independent code.
    FindAddress,
    /// It copies the stack pointer to the frame pointer.
    SetFrame,
    SystemCall,
    #[default]
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bank {
    General,
    Float,
    Vector,
    Flags,
    /// The link and count registers.
    Branch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Register(pub Bank, pub u8);

/// The memory that a load or store names.
#[derive(Clone, Copy, Debug)]
pub struct Operand {
    pub base: Option<Register>,
    /// With its scale.
    pub index: Option<(Register, i64)>,
    pub offset: i64,
    pub bytes: i64,
    pub loads: bool,
    pub stores: bool,
    /// Where its data comes from, or goes to.
    pub bank: Bank,
    /// Whether its base is the stack pointer.
    pub is_on_stack: bool,
}

impl Operand {
    pub fn registers(&self) -> impl Iterator<Item = Register> {
        self.base.into_iter().chain(self.index.map(|(register, _)| register))
    }

    /// Whether the two share a byte, so long as their registers keep their values.
    pub fn overlaps(&self, other: &Self) -> bool {
        (self.base, self.index) == (other.base, other.index)
            && (1 - self.bytes..other.bytes).contains(&self.offset.wrapping_sub(other.offset))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub kind: Kind,
    /// Those of its address included. The x87 stack is left out.
    pub reads: SmallVec<[Register; 8]>,
    pub writes: SmallVec<[Register; 8]>,
    pub operand: Option<Operand>,
    /// The register to which it adds a constant, and that constant.
    pub step: Option<(Register, i64)>,
    /// The x86 register of which it writes only a byte or a word, and how many bytes that is.
    pub narrow_write: Option<(Register, usize)>,
    /// The x86 general registers that it reads, with how many bytes of each.
    pub read_widths: Vec<(Register, usize)>,
    /// Whether it works on several elements at once.
    pub is_vector: bool,
}
