//! The events of the MPC7400 and MPC7410 (7400 manual, 11-13 to 11-21).

use porbeagle_isa::ppc::Class;

use super::selection::G4Event;
use super::source::Source::{Classes, Details, Unmodelled};
use super::source::*;
use crate::Event::{BusReadBytes, BusWriteBytes};
use crate::cache::Level::L2;
use crate::counts::Detail::*;

/// The 7450 moved all but the first of these to other units.
const VECTOR_SIMPLE: Source = Classes(&[
    Class::VectorSimple,
    Class::VectorShiftWhole,
    Class::VectorFloatCompare,
    Class::VectorStatus,
]);
const INTEGER: Source = Classes(&[
    Class::Simple,
    Class::Compare,
    Class::Shift,
    Class::RotateInsert,
    Class::ShiftAlgebraic,
    Class::CarryOut,
    Class::CarryIn,
    Class::Trap,
    Class::MultiplyImmediate,
    Class::Multiply,
    Class::Divide,
]);
const SYSTEM_REGISTER: Source = Classes(&[
    Class::ConditionLogic,
    Class::MoveFromCondition,
    Class::MoveToCondition,
    Class::MoveXerToCondition,
    Class::MoveFromSpecial,
    Class::MoveToSpecial,
    Class::MoveFromMsr,
    Class::MoveToMsr,
]);

pub const EVENTS: &[G4Event] = &[
    (&[1, 2, 3, 4], 1, "processor cycles", Source::Cycles),
    (&[1, 2, 3, 4], 2, "instructions completed", UNFOLDED),
    (&[1, 2, 3, 4], 3, "time-base transitions", Source::TimeBase),
    (&[1, 2, 3, 4], 4, "instructions dispatched", UNFOLDED),
    (&[1], 5, "eieio instructions", Classes(&[Class::OrderStores])),
    (&[1], 6, "ITLB walk cycles", Unmodelled),
    (&[1], 7, "VPU instructions", Classes(&[Class::VectorPermute])),
    (&[1], 8, "VSIU wait cycles", Unmodelled),
    (&[1], 11, "load misses over threshold", Unmodelled),
    (&[1], 12, "unresolved branches", Unmodelled),
    (&[1], 13, "dispatch stalls on a second branch", Unmodelled),
    (&[1], 18, "clean castouts", Unmodelled),
    (&[1], 21, "stores", STORES),
    (&[1], 22, "L1D load hits", LOAD_HITS),
    (&[1], 23, "L1D store hits", STORE_HITS),
    (&[1], 24, "L1D hits", DATA_HITS),
    (&[1], 29, "folded loads", Unmodelled),
    (&[1], 32, "L1I misses", FETCH_MISSES),
    (&[1], 33, "L2 data hits", Details(&[LoadFrom(L2), StoreFrom(L2)])),
    (&[1], 34, "L2 instruction misses", L2_FETCH_MISSES),
    (&[1], 38, "dst instructions dispatched", Classes(&[Class::StartStream])),
    (&[1], 48, "vector loads", Classes(&[Class::LoadVector])),
    (&[2], 5, "branches not taken", NOT_TAKEN),
    (&[2], 6, "ITLB misses", Details(&[InstructionTlbMiss])),
    (&[2], 7, "VSIU instructions", VECTOR_SIMPLE),
    (&[2], 8, "VCIU wait cycles", Unmodelled),
    (&[2], 10, "lwarx instructions", Classes(&[Class::LoadReserve])),
    (&[2], 11, "loads", LOADS),
    (&[2], 13, "dirty castouts", Details(&[DirtyCastout])),
    (&[2], 14, "SRU instructions", SYSTEM_REGISTER),
    (&[2], 15, "L1D load misses", LOAD_MISSES),
    (&[2], 16, "L1D store misses", STORE_MISSES),
    (&[2], 17, "L1D misses", DATA_MISSES),
    (&[2], 22, "store merges", Unmodelled),
    (&[2], 25, "L1I reloads", FETCH_MISSES),
    (&[2], 26, "L2 data misses", L2_DATA_MISSES),
    (&[2], 27, "L2 instruction hits", Details(&[FetchFrom(L2)])),
    (&[2], 32, "stream line fetches", Details(&[StreamTouch])),
    (&[2], 34, "VFPU traps", Unmodelled),
    (&[2], 42, "bus data beats", Source::Beats(&[BusReadBytes, BusWriteBytes])),
    (&[3], 5, "taken branches", TAKEN),
    (&[3], 6, "DTLB misses", Details(&[DataTlbMiss])),
    (&[3], 7, "VCIU instructions", Classes(&[Class::VectorComplex])),
    (&[3], 8, "VFPU wait cycles", Unmodelled),
    (&[3], 11, "FPU instructions", FLOAT),
    (&[3], 12, "stwcx. instructions", Classes(&[Class::StoreConditional])),
    (&[3], 15, "LR and CTR stall cycles", Unmodelled),
    (&[3], 16, "L1D touch hits", Details(&[TouchHit])),
    (&[3], 18, "L1D busy cycles", Unmodelled),
    (&[3], 21, "store merges reaching 32 bytes", Unmodelled),
    (&[3], 30, "L1D reloads", Unmodelled),
    (&[4], 5, "mispredicted branches", MISPREDICTS),
    (&[4], 6, "DTLB walk cycles", Unmodelled),
    (&[4], 7, "VFPU instructions", Classes(&[Class::VectorFloat])),
    (&[4], 8, "VPU wait cycles", Unmodelled),
    (&[4], 10, "successful stwcx. instructions", SUCCESSFUL_STWCX),
    (&[4], 11, "sync instructions", Classes(&[Class::Sync])),
    (&[4], 12, "bus kills", Unmodelled),
    (&[4], 13, "integer instructions", INTEGER),
    (&[4], 14, "fetch stalls on two unresolved branches", Unmodelled),
    (&[4], 15, "L1D touch misses", Details(&[TouchMiss])),
    (&[4], 19, "L1D castouts", Unmodelled),
];
