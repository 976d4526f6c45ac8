//! A decoded instruction: what follows it, and how it is written.

use iced_x86::{
    CodeSize, Decoder, DecoderError, DecoderOptions, FlowControl, Formatter, GasFormatter,
    IntelFormatter, Mnemonic, OpKind,
};

use super::{Bits, Extension, features};
use crate::flow::{Branch, BranchKind, Flow};

/// The two ways to write x86 assembly.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Syntax {
    /// AT&T's, as GNU tools and Shark show it.
    #[default]
    Att,
    /// Intel's, as in the manuals.
    Intel,
}

/// An instruction at its address. It may be one that a Core 2 lacks, or none at all.
#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    decoded: iced_x86::Instruction,
    bytes: [u8; Self::LONGEST],
}

impl Instruction {
    /// The most bytes in an instruction.
    pub const LONGEST: usize = 15;

    /// Decodes the instruction at the start of `bytes`, or returns `None` if they end too soon.
    pub fn decode(bits: Bits, address: u64, bytes: &[u8]) -> Option<Self> {
        // A Core 2 ignores the prefixes that turn `bsf` and `bsr` into `tzcnt` and `lzcnt`.
        let options = DecoderOptions::NO_MPFX_0FBC | DecoderOptions::NO_MPFX_0FBD;
        let mut decoder = Decoder::with_ip(bits as u32, bytes, address, options);
        let decoded = decoder.decode();
        if decoder.last_error() == DecoderError::NoMoreBytes {
            return None;
        }
        let mut own = [0; Self::LONGEST];
        own[..decoded.len()].copy_from_slice(&bytes[..decoded.len()]);
        Some(Self { decoded, bytes: own })
    }

    /// Its operands and encoding.
    pub fn decoded(&self) -> &iced_x86::Instruction {
        &self.decoded
    }

    /// Its bytes, prefixes included.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.decoded.len()]
    }

    /// Whether `prefix` is among its prefixes, whatever it means there.
    pub fn has_prefix(&self, prefix: u8) -> bool {
        let is_long = self.decoded.code_size() == CodeSize::Code64;
        let is_prefix = |byte: &&u8| match byte {
            0x26 | 0x2e | 0x36 | 0x3e | 0x64..=0x67 | 0xf0 | 0xf2 | 0xf3 => true,
            0x40..=0x4f => is_long,
            _ => false,
        };
        self.bytes().iter().take_while(is_prefix).any(|&byte| byte == prefix)
    }

    /// The bytes of its addresses, and of the count of a loop or a string.
    pub(super) fn address_size(&self) -> u8 {
        let usual = if self.decoded.code_size() == CodeSize::Code64 { 8 } else { 4 };
        if self.has_prefix(0x67) { usual / 2 } else { usual }
    }

    /// The later extension that it belongs to, if any.
    pub fn missing_extension(&self) -> Option<Extension> {
        Extension::of(self.decoded.code())
    }

    /// Whether a Core 2 has it.
    pub fn is_legal(&self) -> bool {
        self.decoded.flow_control() != FlowControl::Exception && self.missing_extension().is_none()
    }

    /// Whether a Core 2 does nothing for it, whatever its operands.
    pub fn is_nop(&self) -> bool {
        let mnemonic = self.decoded.mnemonic();
        mnemonic == Mnemonic::Nop || features::is_reserved_nop(mnemonic)
    }

    /// Whether it is a jump, call or return that also loads CS.
    pub fn is_far(&self) -> bool {
        use Mnemonic::{Iret, Iretd, Iretq, Retf};
        let decoded = &self.decoded;
        decoded.is_jmp_far()
            || decoded.is_jmp_far_indirect()
            || decoded.is_call_far()
            || decoded.is_call_far_indirect()
            || matches!(decoded.mnemonic(), Retf | Iret | Iretd | Iretq)
    }

    /// Whether it is a string instruction with a `rep` prefix of any kind.
    pub fn repeats(&self) -> bool {
        let decoded = &self.decoded;
        decoded.is_string_instruction() && (decoded.has_rep_prefix() || decoded.has_repne_prefix())
    }

    /// What may follow it.
    pub fn flow(&self) -> Flow {
        use OpKind::{NearBranch16, NearBranch32, NearBranch64};
        let decoded = &self.decoded;
        let is_direct = matches!(decoded.op0_kind(), NearBranch16 | NearBranch32 | NearBranch64);
        let target = is_direct.then(|| decoded.near_branch_target());
        let branch = |kind, conditional| Flow::Branch(Branch { kind, target, conditional });
        match decoded.mnemonic() {
            _ if !self.is_legal() => Flow::ChangesContext,
            _ if self.repeats() => Flow::Repeats,
            Mnemonic::Rdtsc => Flow::ReadsClock,
            Mnemonic::Jmp => branch(BranchKind::Jump, false),
            // Position-independent code calls the next instruction to learn its own address.
            Mnemonic::Call if target == Some(decoded.next_ip()) => branch(BranchKind::Jump, false),
            Mnemonic::Call => branch(BranchKind::Call, false),
            Mnemonic::Ret => branch(BranchKind::Return, false),
            _ => match decoded.flow_control() {
                FlowControl::Next => Flow::Next,
                FlowControl::ConditionalBranch => branch(BranchKind::Jump, true),
                _ => Flow::ChangesContext,
            },
        }
    }

    /// Its assembly text.
    pub fn text(&self, syntax: Syntax) -> String {
        let formatter: &mut dyn Formatter = match syntax {
            Syntax::Att => &mut GasFormatter::new(),
            Syntax::Intel => &mut IntelFormatter::new(),
        };
        let options = formatter.options_mut();
        options.set_hex_prefix("0x");
        options.set_hex_suffix("");
        options.set_uppercase_hex(false);
        options.set_branch_leading_zeros(false);
        options.set_show_branch_size(false);
        let mut text = String::new();
        formatter.format(&self.decoded, &mut text);
        text
    }
}
