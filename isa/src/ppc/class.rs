//! Groups of instructions that every supported processor times alike.

/// The kind of work that an instruction does. Each processor model gives these their costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Class {
    /// Add, subtract, logical operations and counting zeros.
    Simple,
    /// Integer comparison.
    Compare,
    /// Rotates, logical shifts and sign extension.
    Shift,
    /// `rlwimi`.
    RotateInsert,
    /// Shifts that set the carry.
    ShiftAlgebraic,
    /// Arithmetic that sets the carry without reading it.
    CarryOut,
    /// Arithmetic that reads the carry.
    CarryIn,
    /// Conditional traps.
    Trap,
    /// `mulli`.
    MultiplyImmediate,
    /// Word multiplies.
    Multiply,
    /// Doubleword multiplies.
    MultiplyDouble,
    /// Word divides.
    Divide,
    /// Doubleword divides.
    DivideDouble,

    /// Every branch.
    Branch,
    /// Logic on condition register bits, and `mcrf`.
    ConditionLogic,
    /// `mfcr` and `mfocrf`.
    MoveFromCondition,
    /// `mtcrf` and `mtocrf`.
    MoveToCondition,
    /// `mcrxr`.
    MoveXerToCondition,
    /// `mfspr` and `mftb`.
    MoveFromSpecial,
    /// `mtspr`.
    MoveToSpecial,
    /// `mfmsr`.
    MoveFromMsr,
    /// `mtmsr` and `mtmsrd`.
    MoveToMsr,
    /// Instructions that always trap to the system.
    System,
    /// `isync`.
    InstructionSync,
    /// `sync` and `lwsync`.
    Sync,
    /// `eieio`.
    OrderStores,

    /// Zero-extending integer loads.
    Load,
    /// Sign-extending integer loads.
    LoadAlgebraic,
    /// Floating-point loads.
    LoadFloat,
    /// Vector loads.
    LoadVector,
    /// `lvsl` and `lvsr`, which compute an address but do not use it.
    LoadShiftControl,
    /// `lmw` and the string loads.
    LoadMultiple,
    /// `lwarx` and `ldarx`.
    LoadReserve,
    /// Integer stores.
    Store,
    /// Floating-point stores.
    StoreFloat,
    /// Vector stores.
    StoreVector,
    /// `stmw` and the string stores.
    StoreMultiple,
    /// `stwcx.` and `stdcx.`.
    StoreConditional,
    /// `dcbt` and `dcbtst`.
    Touch,
    /// `dcbz`, `dcbzl` and `dcba`.
    ZeroLine,
    /// `dcbf` and `dcbst`.
    FlushLine,
    /// `icbi`.
    InvalidateCode,
    /// The `dst` family.
    StartStream,
    /// `dss` and `dssall`.
    StopStream,

    /// Pipelined floating-point arithmetic, moves and conversions, and `frsqrte`.
    Float,
    /// `fcmpu` and `fcmpo`.
    FloatCompare,
    /// `fdivs`.
    FloatDivideSingle,
    /// `fdiv`.
    FloatDivide,
    /// `fres`.
    FloatReciprocal,
    /// `fsqrt` and `fsqrts`.
    FloatSquareRoot,
    /// Moves to and from FPSCR.
    FloatStatus,

    /// Vector integer add, compare, logic, select, and shifts within elements.
    VectorSimple,
    /// Vector multiplies and sums.
    VectorComplex,
    /// Permute, merge, pack, unpack, splat and shifts by whole bytes.
    VectorPermute,
    /// `vsl` and `vsr`.
    VectorShiftWhole,
    /// Vector floating-point arithmetic, estimates, rounding and conversion.
    VectorFloat,
    /// Vector floating-point comparisons, minimum and maximum.
    VectorFloatCompare,
    /// Moves to and from VSCR.
    VectorStatus,
}
