//! Cache control, data streams and ordering.

use super::address::Form::Indexed;
use crate::bus::{Bus, Denied, Hint, Maintenance, Stream};
use crate::ppc::table::{notation::*, table};
use crate::ppc::{Cpu, Field, Part, Role, Word};

/// The touch hint and the kind of `sync` came with the 970. A G4 ignores both.
const TH: Part = Part::Optional(T);
const SYNC_KIND: Part = Part::Optional(Field::bits(9, 10));
const START: Part = Part::Gpr(A, Role::Address);
const STREAM: Part = Part::Immediate(Field::bits(9, 10));
const TRANSIENT: u32 = bit(6);

table! { |cpu, bus, i|
    "dcbt"   x(31, 278),             [BASE, INDEX, TH]      Touch          => dcbt(cpu, bus, i);
    "dcbtst" x(31, 246),             [BASE, INDEX, TH]      Touch          => bus.hint(Indexed.address(cpu, i), Hint::Touch);
    "dcbz"   x(31, 1014),            [BASE, INDEX]          ZeroLine       => zero(cpu, bus, i, cpu.model.dcbz_bytes);
    "dcbzl"  x(31, 1014) | bit(10),  [BASE, INDEX]          ZeroLine       => zero(cpu, bus, i, cpu.model.line_bytes);
    "dcba"   x(31, 758),             [BASE, INDEX, CLASSIC] ZeroLine       => dcba(cpu, bus, i);
    "dcbst"  x(31, 54),              [BASE, INDEX]          FlushLine      => bus.maintain(Indexed.address(cpu, i), Maintenance::Clean);
    "dcbf"   x(31, 86),              [BASE, INDEX]          FlushLine      => bus.maintain(Indexed.address(cpu, i), Maintenance::Flush);
    "icbi"   x(31, 982),             [BASE, INDEX]          InvalidateCode => bus.maintain(Indexed.address(cpu, i), Maintenance::InvalidateCode);

    "dst"    x(31, 342),             [START, INDEX, STREAM] StartStream => start_stream(cpu, bus, i);
    "dstt"   x(31, 342) | TRANSIENT, [START, INDEX, STREAM] StartStream => start_stream(cpu, bus, i);
    "dstst"  x(31, 374),             [START, INDEX, STREAM] StartStream => start_stream(cpu, bus, i);
    "dststt" x(31, 374) | TRANSIENT, [START, INDEX, STREAM] StartStream => start_stream(cpu, bus, i);
    "dss"    x(31, 822),             [STREAM]               StopStream  => bus.hint(0, Hint::StopStream(Some(stream_id(i))));
    "dssall" x(31, 822) | bit(6),    []                     StopStream  => bus.hint(0, Hint::StopStream(None));

    "sync"   x(31, 598),             [SYNC_KIND] Sync            => ();
    "eieio"  x(31, 854),             []          OrderStores     => ();
    "isync"  x(19, 150),             []          InstructionSync => ();
}

fn dcbt(cpu: &Cpu, bus: &mut impl Bus, i: Word) {
    let hint = match i.bits(6, 10) {
        direction @ (1 | 3) if cpu.model.bits64 => Hint::TouchOnward { descending: direction == 3 },
        _ => Hint::Touch,
    };
    bus.hint(Indexed.address(cpu, i), hint);
}

fn zero(cpu: &Cpu, bus: &mut impl Bus, i: Word, size: u16) -> Result<(), Denied> {
    let address = Indexed.address(cpu, i);
    bus.zero_line(address - address % u64::from(size), size)
}

/// `dcba` is `dcbz`, except that it does nothing where `dcbz` would fault (MPC7400 User's Manual,
/// 3-43).
fn dcba(cpu: &Cpu, bus: &mut impl Bus, i: Word) {
    let (Ok(()) | Err(Denied)) = zero(cpu, bus, i, cpu.model.dcbz_bytes);
}

fn stream_id(i: Word) -> u8 {
    i.bits(9, 10) as u8
}

/// rB holds the block size in vectors, the block count and the stride. In each, 0 stands for the
/// greatest value.
fn start_stream(cpu: &Cpu, bus: &mut impl Bus, i: Word) {
    let control = Word(cpu.gpr[i.rb()] as u32);
    let or_greatest = |value: i32, greatest: i32| if value == 0 { greatest } else { value };
    let stream = Stream {
        id: stream_id(i),
        transient: i.0 & TRANSIENT != 0,
        block_bytes: 16 * or_greatest(control.bits(3, 7) as i32, 32) as u16,
        blocks: or_greatest(control.bits(8, 15) as i32, 256) as u16,
        stride: or_greatest(control.si() as i32, 32768),
    };
    bus.hint(cpu.in_mode(cpu.gpr[i.ra()]), Hint::StartStream(stream));
}
