//! The forms that make up nearly all compiled code. An [`Operation`](super::Operation) runs these
//! in line, each with its shape as a constant.

use iced_x86::Mnemonic::{self, *};

use super::operands::{Operand, Place, Shape};

pub(super) type Form = (Mnemonic, Shape);

const R8: Operand = (Place::General, 1);
const R16: Operand = (Place::General, 2);
const R32: Operand = (Place::General, 4);
const R64: Operand = (Place::General, 8);
const M8: Operand = (Place::Memory, 1);
const M16: Operand = (Place::Memory, 2);
const M32: Operand = (Place::Memory, 4);
const M64: Operand = (Place::Memory, 8);
const M128: Operand = (Place::Memory, 16);
const ADDRESS: Operand = (Place::Memory, 0);
const IMM: Operand = (Place::Immediate, 8);
const ST: Operand = (Place::Float, 10);
const XMM: Operand = (Place::Xmm, 16);

const fn stacking(mnemonic: Mnemonic, stack_item: u8, given: &[Operand]) -> Form {
    let mut operands = [(Place::Absent, 0); 3];
    operands.split_at_mut(given.len()).0.copy_from_slice(given);
    (mnemonic, Shape { operands, stack_item })
}

const fn form(mnemonic: Mnemonic, operands: &[Operand]) -> Form {
    stacking(mnemonic, 0, operands)
}

/// The first this many are reached in fewer steps.
pub(super) const COMMONEST: usize = 16;

#[rustfmt::skip]
pub(super) const FORMS: &[Form] = &[
    form(Mov, &[R32, M32]), form(Mov, &[R32, R32]), form(Mov, &[M32, R32]), form(Mov, &[R64, M64]),
    form(Mov, &[R64, R64]), form(Movzx, &[R32, M8]), form(Lea, &[R32, ADDRESS]), form(Add, &[R32, IMM]),
    form(Add, &[R32, R32]), form(Add, &[R64, IMM]), form(Cmp, &[R32, R32]), form(Cmp, &[R32, IMM]),
    form(Test, &[R32, R32]), form(Je, &[IMM]), form(Jne, &[IMM]), form(And, &[R32, IMM]),

    form(Mov, &[M64, R64]), form(Mov, &[R32, IMM]), form(Mov, &[M32, IMM]), form(Mov, &[M64, IMM]),
    form(Mov, &[M8, R8]), form(Mov, &[M8, IMM]), form(Mov, &[M16, R16]), form(Mov, &[R64, IMM]),
    form(Movzx, &[R32, R8]), form(Movzx, &[R32, R16]), form(Movzx, &[R32, M16]), form(Movsx, &[R32, M16]),
    form(Movsx, &[R32, M8]), form(Movsxd, &[R64, R32]), form(Movsxd, &[R64, M32]), form(Cdqe, &[]),
    form(Lea, &[R64, ADDRESS]), form(Add, &[R64, R64]), form(Add, &[R32, M32]), form(Add, &[R64, M64]),
    form(Add, &[M32, IMM]), form(Add, &[M64, IMM]), form(Add, &[M32, R32]), form(Adc, &[R32, R32]),
    form(Sub, &[R32, R32]), form(Sub, &[R64, R64]), form(Sub, &[R32, IMM]), form(Sub, &[R64, IMM]),
    form(Sub, &[R32, M32]), form(Inc, &[R32]), form(Dec, &[R32]), form(Neg, &[R32]),
    form(Cmp, &[R64, R64]), form(Cmp, &[R64, IMM]), form(Cmp, &[R8, R8]), form(Cmp, &[R8, IMM]),
    form(Cmp, &[R16, R16]), form(Cmp, &[R32, M32]), form(Cmp, &[M32, R32]), form(Cmp, &[M32, IMM]),
    form(Cmp, &[R64, M64]), form(Cmp, &[M64, R64]), form(Cmp, &[M64, IMM]), form(Cmp, &[M8, IMM]),
    form(Cmp, &[M8, R8]), form(Cmp, &[R8, M8]), form(Test, &[R64, R64]), form(Test, &[R8, R8]),
    form(Test, &[R16, R16]), form(Test, &[R8, IMM]), form(Test, &[M8, IMM]), form(Test, &[R32, IMM]),
    form(And, &[R32, R32]), form(And, &[R64, R64]), form(And, &[R64, IMM]), form(And, &[R32, M32]),
    form(Or, &[R32, R32]), form(Or, &[R64, R64]), form(Or, &[R32, IMM]), form(Not, &[R32]),
    form(Xor, &[R32, R32]), form(Xor, &[R64, R64]), form(Xor, &[R32, M32]), form(Xor, &[R32, IMM]),
    form(Shl, &[R32, IMM]), form(Shl, &[R64, IMM]), form(Shr, &[R32, IMM]), form(Shr, &[R64, IMM]),
    form(Sar, &[R32, IMM]), form(Sar, &[R64, IMM]), form(Shl, &[R32, R8]), form(Shl, &[R64, R8]),
    form(Shr, &[R32, R8]), form(Shr, &[R64, R8]), form(Rol, &[R32, IMM]), form(Ror, &[R32, IMM]),
    form(Imul, &[R32, R32]), form(Imul, &[R64, R64]), form(Imul, &[R32, R32, IMM]), form(Nop, &[]),
    form(Jb, &[IMM]), form(Jae, &[IMM]), form(Jbe, &[IMM]), form(Ja, &[IMM]),
    form(Jl, &[IMM]), form(Jge, &[IMM]), form(Jle, &[IMM]), form(Jg, &[IMM]),
    form(Js, &[IMM]), form(Jns, &[IMM]), form(Jmp, &[IMM]), form(Jmp, &[R32]),
    form(Jmp, &[R64]), form(Sete, &[R8]), form(Setne, &[R8]), form(Cmove, &[R32, R32]),
    stacking(Push, 4, &[R32]), stacking(Push, 4, &[M32]), stacking(Push, 4, &[IMM]), stacking(Pop, 4, &[R32]),
    stacking(Push, 8, &[R64]), stacking(Pop, 8, &[R64]), stacking(Call, 4, &[IMM]), stacking(Call, 8, &[IMM]),
    stacking(Ret, 4, &[]), stacking(Ret, 8, &[]), form(Movsd, &[XMM, M64]), form(Movsd, &[M64, XMM]),
    form(Movdqa, &[XMM, XMM]), form(Movdqa, &[XMM, M128]), form(Movdqa, &[M128, XMM]), form(Movaps, &[XMM, XMM]),
    form(Movaps, &[XMM, M128]), form(Movaps, &[M128, XMM]), form(Pxor, &[XMM, XMM]), form(Por, &[XMM, XMM]),
    form(Paddw, &[XMM, XMM]), form(Paddd, &[XMM, XMM]), form(Psubw, &[XMM, XMM]), form(Addsd, &[XMM, XMM]),
    form(Pmaddwd, &[XMM, M128]), form(Punpcklwd, &[XMM, XMM]), form(Punpckhwd, &[XMM, XMM]), form(Pinsrw, &[XMM, M16, IMM]),
    form(Fld, &[M64]), form(Fstp, &[M64]), form(Fstp, &[ST]), form(Fxch, &[ST, ST]),
];
