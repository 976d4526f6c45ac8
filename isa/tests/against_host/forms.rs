//! Every form of every instruction, found by decoding all opcodes, and random instances of each.

use std::collections::BTreeMap;

use fastrand::Rng;
use iced_x86::{Code, Decoder, DecoderOptions, OpKind};
use porbeagle_isa::x86::{Bits, Instruction};

use crate::case::CODE;

/// The bytes up to and including ModRM, or what stands in its place.
#[derive(Clone, Copy)]
struct Opening {
    prefix: &'static [u8],
    is_wide: bool,
    escape: &'static [u8],
    opcode: u8,
    modrm: u8,
}

/// An opcode with its operand size, either on registers or on memory.
pub struct Form {
    bits: Bits,
    key: (Code, bool),
    openings: Vec<Opening>,
}

fn key(instruction: &iced_x86::Instruction) -> (Code, bool) {
    (instruction.code(), instruction.op_kinds().any(|kind| kind == OpKind::Memory))
}

impl Opening {
    fn bytes(self, rex: Option<u8>) -> Vec<u8> {
        let rex = if self.is_wide { Some(rex.unwrap_or(0) | 8) } else { rex };
        let rex = rex.map(|bits| 0x40 | bits);
        [self.prefix, rex.as_slice(), self.escape, &[self.opcode, self.modrm]].concat()
    }
}

/// The forms that a Core 2 has.
pub fn all(bits: Bits) -> Vec<Form> {
    let prefixes: [&[u8]; 5] = [&[], &[0x66], &[0xf2], &[0xf3], &[0x67]];
    let escapes: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
    let mut found = BTreeMap::<_, Vec<_>>::new();
    for (prefix, escape) in prefixes.iter().flat_map(|&it| escapes.map(|escape| (it, escape))) {
        for is_wide in [false, true].into_iter().filter(|&it| !it || bits == Bits::B64) {
            let mut bytes = Opening { prefix, is_wide, escape, opcode: 0, modrm: 0 }.bytes(None);
            let at = bytes.len() - 2;
            bytes.resize(Instruction::LONGEST, 0);
            for pair in 0..=u16::MAX {
                let [opcode, modrm] = pair.to_be_bytes();
                (bytes[at], bytes[at + 1]) = (opcode, modrm);
                let decoded = Decoder::new(bits as u32, &bytes, DecoderOptions::NONE).decode();
                if !decoded.is_invalid() && !decoded.has_segment_prefix() {
                    let opening = Opening { prefix, is_wide, escape, opcode, modrm };
                    found.entry(key(&decoded)).or_default().push(opening);
                }
            }
        }
    }
    let forms = found.into_iter().map(|(key, openings)| Form { bits, key, openings });
    forms
        .filter(|form| form.example().is_legal() && key(form.example().decoded()) == form.key)
        .collect()
}

impl Form {
    pub fn example(&self) -> Instruction {
        let bytes = [self.openings[0].bytes(None), vec![0; Instruction::LONGEST]].concat();
        Instruction::decode(self.bits, CODE, &bytes).unwrap()
    }

    /// `None` if chance gave another form.
    pub fn instance(&self, random: &mut Rng) -> Option<Instruction> {
        let rex = (self.bits == Bits::B64 && random.bool()).then(|| random.u8(..8));
        let mut bytes = random.choice(&self.openings)?.bytes(rex);
        // Small immediates matter most: they are counts and selectors.
        let is_small = random.bool();
        bytes.resize_with(Instruction::LONGEST, || match random.u8(..4) {
            0 => random.choice([0, 1, 0x7f, 0x80, 0xff]).unwrap(),
            _ => random.u8(..=if is_small { 33 } else { 255 }),
        });
        if random.u8(..8) == 0 {
            bytes.insert(0, random.choice([0xf0, 0xf3, 0x67, 0x3e])?);
        }
        Instruction::decode(self.bits, CODE, &bytes).filter(|it| key(it.decoded()) == self.key)
    }
}
