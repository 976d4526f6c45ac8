//! The events of the MPC7450 family.

use porbeagle_isa::ppc::Class;

use super::selection::G4Event;
use super::source::Source::{Classes, Details, Those, Unmodelled};
use super::source::*;
use crate::Event::{BusReadBytes, BusWriteBytes};
use crate::Fidelity;
use crate::cache::Level::{L2, L3, Memory};
use crate::counts::Detail::*;

/// `mtcrf` runs in an IU1 if it sets one field, and otherwise in IU2.
fn sets_fields(step: &super::Step, only_one: bool) -> bool {
    is(step, &[Class::MoveToCondition]) && (word(step).selected_fields().count() == 1) == only_one
}

const SIMPLE: Source = Those(Fidelity::Count, |step| {
    use Class::*;
    is(step, &[Simple, Compare, Shift, RotateInsert, ShiftAlgebraic, CarryOut, CarryIn, Trap])
        || sets_fields(step, true)
});
const COMPLEX: Source = Those(Fidelity::Count, |step| {
    use Class::*;
    is(step, &[MultiplyImmediate, Multiply, Divide, ConditionLogic, MoveFromCondition])
        || is(step, &[MoveXerToCondition, MoveFromSpecial, MoveToSpecial, MoveFromMsr, MoveToMsr])
        || sets_fields(step, false)
});
const LOAD_STORE: Source = Those(Fidelity::Count, |step| {
    use Class::*;
    LOADS.amount(step) + STORES.amount(step) > 0
        || is(step, &[LoadShiftControl, Touch, ZeroLine, FlushLine, InvalidateCode])
        || is(step, &[StartStream, StopStream, Sync, OrderStores])
});
const VECTOR_FLOAT: Source =
    Classes(&[Class::VectorFloat, Class::VectorFloatCompare, Class::VectorStatus]);
const MTVSCR: Source = Those(Fidelity::Count, |step| {
    is(step, &[Class::VectorStatus]) && word(step).bits(21, 31) == 1604
});
const COMPLETED_BRANCHES: Source =
    Those(Fidelity::Cycle, |step| is(step, &[Class::Branch]) && !step.tally.folded);
const L3_MISSES: Source = Source::L3(&[FetchFrom(Memory), LoadFrom(Memory), StoreFrom(Memory)]);

pub const EVENTS: &[G4Event] = &[
    (&[1, 2, 3, 4, 5, 6], 1, "processor cycles", Source::Cycles),
    (&[1, 2, 3, 4], 2, "instructions completed", UNFOLDED),
    (&[1, 2, 3, 4], 3, "time-base transitions", Source::TimeBase),
    (&[1, 2, 3, 4], 4, "instructions dispatched", UNFOLDED),
    (&[1, 2, 3, 4], 5, "performance monitor exceptions", Unmodelled),
    (&[1, 2, 4], 8, "VPU instructions", Classes(&[Class::VectorPermute, Class::VectorShiftWhole])),
    (&[1, 2, 4], 9, "VFPU instructions", VECTOR_FLOAT),
    (&[1, 2, 4], 10, "VIU1 instructions", Classes(&[Class::VectorSimple])),
    (&[1, 2, 4], 11, "VIU2 instructions", Classes(&[Class::VectorComplex])),
    (&[1, 2, 4], 12, "mtvscr instructions", MTVSCR),
    (&[1, 2, 4], 13, "mtvrsave instructions", MTVRSAVE),
    (&[1, 2], 14, "VPU wait cycles", Unmodelled),
    (&[1, 2], 15, "VFPU wait cycles", Unmodelled),
    (&[1, 2], 16, "VIU1 wait cycles", Unmodelled),
    (&[1, 2], 17, "VIU2 wait cycles", Unmodelled),
    (&[1, 2], 20, "stores", STORES),
    (&[1, 2], 21, "L1I misses", FETCH_MISSES),
    (&[1], 23, "unresolved branches", Unmodelled),
    (&[1], 25, "BPU stall cycles", Unmodelled),
    (&[1], 27, "link stack predictions", Unmodelled),
    (&[1], 28, "GIQ dispatches", Unmodelled),
    (&[1], 29, "cycles dispatching 3", Unmodelled),
    (&[1], 32, "cycles completing 0", Unmodelled),
    (&[1], 33, "IU2 instructions", COMPLEX),
    (&[1], 34, "branches completed", COMPLETED_BRANCHES),
    (&[1], 36, "mtspr instructions", Classes(&[Class::MoveToSpecial])),
    (&[1], 39, "ITLB walk cycles", Unmodelled),
    (&[1], 41, "L1I accesses", Unmodelled),
    (&[1], 43, "load miss cycles over threshold", Unmodelled),
    (&[1], 45, "load miss aliases", Unmodelled),
    (&[1], 46, "load miss aliases on a touch", Unmodelled),
    (&[1], 53, "L1D load hits", LOAD_HITS),
    (&[1], 54, "L1D touch hits", Details(&[TouchHit])),
    (&[1], 55, "L1D store hits", STORE_HITS),
    (&[1], 56, "L1D hits", DATA_HITS),
    (&[1], 57, "dst instructions dispatched", Classes(&[Class::StartStream])),
    (&[1], 64, "vector loads", Classes(&[Class::LoadVector])),
    (&[1], 65, "floating-point stores", Classes(&[Class::StoreFloat])),
    (&[1], 70, "true alias stalls", Unmodelled),
    (&[1], 71, "index alias stalls", Unmodelled),
    (&[1], 78, "stalls on a full LMQ", Unmodelled),
    (&[1], 79, "floating-point loads", Classes(&[Class::LoadFloat])),
    (&[1], 86, "CSQ forwards", Unmodelled),
    (&[1], 87, "misaligned loads", MISALIGNED_LOADS),
    (&[1], 88, "misaligned stores", MISALIGNED_STORES),
    (&[1], 94, "denormal results", DENORMAL_RESULTS),
    (&[2, 3], 23, "L1D misses", DATA_MISSES),
    (&[2], 25, "LSU instructions", LOAD_STORE),
    (&[2], 26, "loads", LOADS),
    (&[2], 29, "lwarx instructions", Classes(&[Class::LoadReserve])),
    (&[2], 30, "mfspr instructions", Classes(&[Class::MoveFromSpecial])),
    (&[2], 31, "refetches", Unmodelled),
    (&[2], 33, "cycles completing 1", Unmodelled),
    (&[2], 34, "cycles dispatching 2", Unmodelled),
    (&[2], 35, "ITLB misses", Details(&[InstructionTlbMiss])),
    (&[2], 36, "L1I miss cycles", Unmodelled),
    (&[2], 37, "L1D load misses", LOAD_MISSES),
    (&[2], 38, "L1D touch misses", Details(&[TouchMiss])),
    (&[2], 39, "L1D store misses", STORE_MISSES),
    (&[2], 46, "stream line fetches", Details(&[StreamTouch])),
    (&[2], 48, "L1I reloads", FETCH_MISSES),
    (&[2], 49, "L1D reloads", Unmodelled),
    (&[2], 50, "L1D castouts", Details(&[DirtyCastout])),
    (&[2], 51, "store merges", Unmodelled),
    (&[2], 52, "store merges reaching 32 bytes", Unmodelled),
    (&[2], 54, "fall-through branches", NOT_TAKEN),
    (&[2], 57, "LR stall cycles", Unmodelled),
    (&[2], 58, "BTIC misses", Unmodelled),
    (&[2], 59, "right link stack predictions", Unmodelled),
    (&[2], 60, "FIQ stalls", Unmodelled),
    (&[3], 8, "cycles completing 2", Unmodelled),
    (&[3], 9, "cycles dispatching 1", Unmodelled),
    (&[3], 10, "VIQ dispatches", Unmodelled),
    (&[3], 11, "VIQ stalls", Unmodelled),
    (&[3], 14, "FPU instructions", FLOAT),
    (&[3], 15, "stwcx. instructions", Classes(&[Class::StoreConditional])),
    (&[3], 18, "DTLB misses", Details(&[DataTlbMiss])),
    (&[3], 21, "load miss cycles", Unmodelled),
    (&[3], 25, "taken branches", TAKEN),
    (&[3], 26, "branch flushes", Unmodelled),
    (&[3], 29, "CTR stall cycles", Unmodelled),
    (&[3], 31, "wrong link stack predictions", Unmodelled),
    (&[4], 14, "cycles completing 3", Unmodelled),
    (&[4], 15, "cycles dispatching 0", Unmodelled),
    (&[4], 17, "GIQ stall cycles", Unmodelled),
    (&[4], 18, "IU1 instructions", SIMPLE),
    (&[4], 21, "sync instructions", Classes(&[Class::Sync])),
    (&[4], 23, "DTLB walk cycles", Unmodelled),
    (&[4], 25, "successful stwcx. instructions", SUCCESSFUL_STWCX),
    (&[4], 28, "mispredicted branches", MISPREDICTS),
    (&[4], 29, "folded branches", FOLDED),
    (&[5, 6], 2, "L2 hits", Details(&[FetchFrom(L2), LoadFrom(L2), StoreFrom(L2)])),
    (&[5, 6], 3, "L3 hits", Source::L3(&[FetchFrom(L3), LoadFrom(L3), StoreFrom(L3)])),
    (&[5, 6], 4, "L2 instruction misses", L2_FETCH_MISSES),
    (&[5, 6], 5, "L3 instruction misses", Source::L3(&[FetchFrom(Memory)])),
    (&[5, 6], 6, "L2 data misses", L2_DATA_MISSES),
    (&[5, 6], 7, "L3 data misses", Source::L3(&[LoadFrom(Memory), StoreFrom(Memory)])),
    (&[5, 6], 13, "L2 touch hits", Unmodelled),
    (&[5, 6], 14, "L3 touch hits", Unmodelled),
    (&[5], 8, "L2 load hits", Details(&[LoadFrom(L2)])),
    (&[5], 9, "L2 store hits", Details(&[StoreFrom(L2)])),
    (&[5], 10, "L3 load hits", Source::L3(&[LoadFrom(L3)])),
    (&[5], 11, "L3 store hits", Source::L3(&[StoreFrom(L3)])),
    (&[5], 19, "L2 misses", L2_MISSES),
    (&[5], 20, "L3 misses", L3_MISSES),
    (&[6], 8, "L2 castouts", Unmodelled),
    (&[6], 9, "L3 castouts", Unmodelled),
    (&[6], 26, "bus retries", Unmodelled),
    (&[6], 29, "L2 misses", L2_MISSES),
    (&[6], 30, "L3 misses", L3_MISSES),
    (&[6], 42, "bus read beats", Source::Beats(&[BusReadBytes])),
    (&[6], 43, "bus write beats", Source::Beats(&[BusWriteBytes])),
    (&[6], 44, "bus reads", Details(&[BusRead])),
    (&[6], 45, "bus writes", Details(&[BusWrite])),
    (&[6], 52, "L2 prefetches", Details(&[L2Prefetch])),
];
