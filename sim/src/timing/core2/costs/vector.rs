//! MMX, and SSE to SSSE3. Moves, logic and most shuffles run in the integer units, whatever their
//! data.

use iced_x86::{Instruction, Mnemonic, OpKind};

use super::{Cost, Timings, copy, float_divide, microcode, several, single, square_root};
use crate::timing::core2::uop::{LOAD, P0, P1, P05, P5, P015, STORE_ADDRESS, Unit};

pub fn cost(instruction: &Instruction, timing: &Timings) -> Option<Cost> {
    moves(instruction).or_else(|| integer(instruction)).or_else(|| float(instruction, timing))
}

fn moves(instruction: &Instruction) -> Option<Cost> {
    use Mnemonic::*;
    let stores = instruction.op0_kind() == OpKind::Memory;
    let loads = instruction.op1_kind() == OpKind::Memory;
    Some(match instruction.mnemonic() {
        Movd | Movq if instruction.op0_register().is_gpr() => copy(P015, 2),
        Movd | Movq if instruction.op1_register().is_gpr() => copy(P05, 2),
        Movdqu | Movups | Movupd if stores => {
            single(P015, 1).and(7, P015 | STORE_ADDRESS).every(4, Unit::Shuffler)
        }
        // The second half is read by a load of its own.
        Movdqu | Movups | Movupd | Lddqu if loads => {
            single(LOAD, 2).and(3, P05).every(2, Unit::Other)
        }
        Movd | Movq | Movdqa | Movaps | Movapd | Movdqu | Movups | Movupd => copy(P015, 1),
        Movss | Movsd | Movq2dq | Movdq2q => copy(P015, 1),
        Movlps | Movlpd | Movhps | Movhpd | Movddup | Movshdup | Movsldup => copy(P0, 1).estimate(),
        Movntq | Movntdq | Movntps | Movntpd => copy(P015, 1).every(2, Unit::Other),
        Maskmovq | Maskmovdqu => microcode(8, 6).estimate(),
        Emms => microcode(11, 6),
        Ldmxcsr => microcode(14, 42),
        Stmxcsr => microcode(5, 19),
        _ => return None,
    })
}

/// A shuffle of all 128 bits, which Merom's 64-bit shuffler does in steps.
fn wide_shuffle(uops: u8, latency: u8, repeat: u8) -> Cost {
    single(P5, latency).and(uops - 1, P015).every(repeat, Unit::Shuffler)
}

fn integer(instruction: &Instruction) -> Option<Cost> {
    use Mnemonic::*;
    let is_wide = instruction.op0_register().is_xmm() || instruction.op1_register().is_xmm();
    let by_immediate = instruction.op1_kind() == OpKind::Immediate8;
    Some(match instruction.mnemonic() {
        Pand | Pandn | Por | Pxor | Andps | Andpd | Andnps | Andnpd | Orps | Orpd | Xorps
        | Xorpd => single(P015, 1),
        Paddb | Paddw | Paddd | Paddsb | Paddsw | Paddusb | Paddusw | Psubb | Psubw | Psubd
        | Psubsb | Psubsw | Psubusb | Psubusw | Pcmpeqb | Pcmpeqw | Pcmpeqd | Pcmpgtb | Pcmpgtw
        | Pcmpgtd | Pavgb | Pavgw | Pminub | Pminsw | Pmaxub | Pmaxsw | Pabsb | Pabsw | Pabsd
        | Psignb | Psignw | Psignd => single(P05, 1),
        Paddq | Psubq => single(P05, 2).and(1, P05),
        Pmullw | Pmulhw | Pmulhuw | Pmulhrsw | Pmuludq | Pmaddwd | Pmaddubsw | Psadbw => {
            single(P1, 3)
        }
        Psllw | Pslld | Psllq | Psrlw | Psrld | Psrlq | Psraw | Psrad => {
            if is_wide && !by_immediate { single(P0, 2).and(1, P015) } else { single(P0, 1) }
        }
        Pslldq | Psrldq => single(P0, 2).and(1, P015),
        Packsswb | Packssdw | Packuswb | Punpcklbw | Punpcklwd | Punpckldq | Punpckhbw
        | Punpckhwd | Punpckhdq => {
            if is_wide {
                wide_shuffle(3, 3, 2)
            } else {
                single(P0, 1)
            }
        }
        Punpcklqdq | Punpckhqdq => single(P0, 1).estimate(),
        Pshufb if is_wide => wide_shuffle(4, 3, 2),
        Pshufw | Pshuflw | Pshufhw | Pshufb => single(P5, 1),
        Pshufd => wide_shuffle(2, 3, 1),
        Palignr => wide_shuffle(2, 2, 1),
        Phaddw | Phaddsw | Phsubw | Phsubsw if is_wide => wide_shuffle(7, 6, 4),
        Phaddd | Phsubd if is_wide => wide_shuffle(5, 5, 3),
        Phaddw | Phaddsw | Phsubw | Phsubsw | Phaddd | Phsubd => wide_shuffle(4, 4, 2).estimate(),
        Pmovmskb => single(P0, 2),
        Pextrw if is_wide => several(3, 5),
        Pinsrw if is_wide => several(3, 6),
        Pextrw | Pinsrw => single(P5, 3).and(1, P015).estimate(),
        Shufps | Unpcklps | Unpckhps => wide_shuffle(3, 3, 2),
        _ => return None,
    })
}

fn float(instruction: &Instruction, timing: &Timings) -> Option<Cost> {
    use Mnemonic::*;
    let add = single(P1, timing.float_add).arithmetic();
    Some(match instruction.mnemonic() {
        Addss | Addsd | Addps | Addpd | Subss | Subsd | Subps | Subpd | Addsubps | Addsubpd
        | Minss | Minsd | Minps | Minpd | Maxss | Maxsd | Maxps | Maxpd | Cmpss | Cmpsd | Cmpps
        | Cmppd | Comiss | Comisd | Ucomiss | Ucomisd => add,
        Mulss | Mulps => single(P0, timing.multiply_single).arithmetic(),
        Mulsd | Mulpd => single(P0, timing.multiply_double).arithmetic(),
        Divss | Divps => float_divide(timing.divide_single),
        Divsd | Divpd => float_divide(timing.divide_double),
        Sqrtss | Sqrtps => square_root(29),
        Sqrtsd | Sqrtpd => square_root(58),
        Rcpss | Rcpps | Rsqrtss | Rsqrtps => single(P1, 3).every(2, Unit::Other).float(),
        Shufpd | Unpcklpd | Unpckhpd | Movlhps | Movhlps | Movmskps | Movmskpd => {
            single(P0, 1).float()
        }
        Haddps | Hsubps => single(P1, 9).and(5, P015).every(3, Unit::Shuffler).arithmetic(),
        Haddpd | Hsubpd => single(P1, 5).and(2, P015).every(2, Unit::Shuffler).arithmetic(),
        Cvtdq2ps | Cvtps2dq | Cvttps2dq | Cvtss2si | Cvttss2si | Cvtsd2si | Cvttsd2si => {
            single(P1, 3).float()
        }
        Cvtsi2ss => single(P1, 4).every(3, Unit::Other).float(),
        Cvtsi2sd => single(P1, 4).and(1, P0).every(3, Unit::Other).float(),
        Cvtss2sd | Cvtps2pd => single(P0, 2).and(1, P0).arithmetic(),
        Cvtsd2ss | Cvtpd2ps => single(P1, 4).and(1, P0).arithmetic(),
        Cvtpi2ps | Cvtps2pi | Cvttps2pi => single(P1, 3).float().estimate(),
        Cvtdq2pd | Cvtpd2dq | Cvttpd2dq | Cvtpi2pd | Cvtpd2pi | Cvttpd2pi => {
            single(P1, 4).and(1, P0).float().estimate()
        }
        _ => return None,
    })
}
