//! One instance of every form that a Core 2 has, built from iced-x86's table of opcodes.

use std::sync::LazyLock;

use iced_x86::{
    Code, FormatMnemonicOptions, Formatter, GasFormatter, IntelFormatter, MandatoryPrefix,
    Mnemonic, OpCodeInfo, OpCodeTableKind, OpKind,
};
use porbeagle_isa::x86::{Bits, Extension, Instruction};

pub static SAMPLES: LazyLock<Vec<Sample>> = LazyLock::new(|| {
    let codes = Code::values().filter(|&code| Extension::of(code).is_none());
    let opcodes = codes.map(Code::op_code).filter(|it| it.is_instruction() && !it.fwait());
    let forms = opcodes.flat_map(|it| [false, true].map(|in_memory| instance(it, in_memory)));
    let mut speller = Speller::new();
    let mut samples = Vec::new();
    for (bits, plain) in forms.flatten() {
        let names = speller.names(&plain);
        samples.push(Sample { instruction: plain, prefix: None, names: names.clone() });
        samples.extend(prefixes(&plain).iter().filter_map(|&prefix| {
            let bytes = [&[prefix.1], plain.bytes()].concat();
            let instruction = Instruction::decode(bits, 0, &bytes)?;
            Some(Sample { instruction, prefix: Some(prefix), names: names.clone() })
        }));
    }
    samples
});

/// A prefix's name and its byte.
pub type Prefix = (&'static str, u8);

pub const LOCK: Prefix = ("lock", 0xf0);
pub const REP: Prefix = ("rep", 0xf3);
pub const REPE: Prefix = ("repe", 0xf3);
pub const REPNE: Prefix = ("repne", 0xf2);

const OPERAND_SIZE: u8 = 0x66;
const ADDRESS_SIZE: u8 = 0x67;
const REX_W: u8 = 0x48;

pub struct Sample {
    pub instruction: Instruction,
    pub prefix: Option<Prefix>,
    /// Its mnemonic in either syntax. The first is the name of its entry.
    pub names: Vec<String>,
}

/// The name of an instruction's entry. Two string instructions share Intel's name with SSE2 ones,
/// and so go by AT&T's.
pub fn entry_name(instruction: &Instruction) -> String {
    match instruction.decoded().mnemonic() {
        Mnemonic::Movsd if instruction.decoded().is_string_instruction() => "movsl".into(),
        Mnemonic::Cmpsd if instruction.decoded().is_string_instruction() => "cmpsl".into(),
        mnemonic => name_of(mnemonic),
    }
}

pub fn name_of(mnemonic: Mnemonic) -> String {
    format!("{mnemonic:?}").to_lowercase()
}

pub fn has_memory_operand(instruction: &Instruction) -> bool {
    instruction.decoded().op_kinds().any(|kind| kind == OpKind::Memory)
}

/// Finds the bytes of a form by trying the prefixes that choose sizes until they decode as it.
/// The registers differ, since one register twice can be an idiom with a cost of its own.
fn instance(info: &OpCodeInfo, in_memory: bool) -> Option<(Bits, Instruction)> {
    let kinds = Vec::from_iter(info.op_kinds().iter().map(|kind| format!("{kind:?}")));
    let has = |ends: &[&str]| kinds.iter().any(|kind| ends.iter().any(|end| kind.ends_with(end)));
    let required: &[u8] = match info.mandatory_prefix() {
        MandatoryPrefix::P66 => &[0x66],
        MandatoryPrefix::PF2 => &[0xf2],
        MandatoryPrefix::PF3 => &[0xf3],
        _ => &[],
    };
    let escape: &[u8] = match info.table() {
        OpCodeTableKind::T0F => &[0x0f],
        OpCodeTableKind::T0F38 => &[0x0f, 0x38],
        OpCodeTableKind::T0F3A => &[0x0f, 0x3a],
        _ => &[],
    };
    let opcode = (info.op_code() + u32::from(has(&["_opcode"]))).to_be_bytes();
    let opcode = &opcode[opcode.len() - info.op_code_len() as usize..];
    // The other operand is [esi] or ecx.
    let other = if in_memory { 0x06 } else { 0xc1 };
    let modrms = match has(&["mem", "_reg", "_rm"]) {
        true => [3, 2, 1, 0, 4, 5, 6, 7].map(|register| vec![other | register << 3]).into(),
        false => vec![Vec::new()],
    };
    let sizes: [&[u8]; 4] = [&[], &[OPERAND_SIZE], &[ADDRESS_SIZE], &[OPERAND_SIZE, ADDRESS_SIZE]];
    let modes: [(Bits, &[u8]); 3] = [(Bits::B64, &[]), (Bits::B64, &[REX_W]), (Bits::B32, &[])];
    let mut candidates = modes.iter().flat_map(|mode| sizes.map(|size| (mode, size)));
    candidates.find_map(|(&(bits, rex), size)| {
        modrms.iter().find_map(|modrm| {
            // Any constant is 2, since a shift by 0 or 1 is a special case.
            let mut bytes = [size, required, rex, escape, opcode, modrm, &[2]].concat();
            bytes.resize(Instruction::LONGEST, 0);
            let found = Instruction::decode(bits, 0, &bytes)?;
            (found.decoded().code() == info.code() && has_memory_operand(&found) == in_memory)
                .then_some((bits, found))
        })
    })
}

fn prefixes(instruction: &Instruction) -> &'static [Prefix] {
    let decoded = instruction.decoded();
    match decoded.is_string_instruction() {
        true if decoded.rflags_modified() == 0 => &[REP],
        true => &[REPE, REPNE],
        false if decoded.op_code().can_use_lock_prefix() && has_memory_operand(instruction) => {
            &[LOCK]
        }
        false => &[],
    }
}

struct Speller([Box<dyn Formatter>; 3]);

impl Speller {
    fn new() -> Self {
        let mut with_size = GasFormatter::new();
        with_size.options_mut().set_gas_show_mnemonic_size_suffix(true);
        Self([Box::new(IntelFormatter::new()), Box::new(GasFormatter::new()), Box::new(with_size)])
    }

    fn names(&mut self, instruction: &Instruction) -> Vec<String> {
        let decoded = instruction.decoded();
        let mut names = vec![entry_name(instruction), name_of(decoded.mnemonic())];
        if decoded.is_string_instruction() {
            names.push(names[0][..names[0].len() - 1].into());
        }
        for formatter in &mut self.0 {
            let mut text = String::new();
            formatter.options_mut().set_use_pseudo_ops(false);
            formatter.format_mnemonic_options(
                decoded,
                &mut text,
                FormatMnemonicOptions::NO_PREFIXES,
            );
            // Intel's `ret far` is not a name for a `ret`.
            names.extend(Some(text).filter(|it| !it.contains(' ')));
        }
        names
    }
}

impl Sample {
    fn info(&self) -> &'static OpCodeInfo {
        self.instruction.decoded().op_code()
    }

    /// As Intel writes it, but for this sample's choice of a register or memory: `add m32, r32`.
    pub fn syntax(&self) -> String {
        let in_memory = has_memory_operand(&self.instruction);
        let text = self.info().instruction_string().to_lowercase();
        let words = text.split(' ').map(|word| {
            let operand = word.trim_end_matches(',');
            let chosen = match operand.split_once('/') {
                Some((_, memory)) if in_memory => memory.into(),
                Some(("r", memory)) => memory.replace('m', "r"),
                Some((register, _)) => register.into(),
                None => operand.to_owned(),
            };
            chosen + &word[operand.len()..]
        });
        Vec::from_iter(self.prefix.map(|(name, _)| name.into()).into_iter().chain(words)).join(" ")
    }

    /// As Intel writes it, with the prefixes that it takes in 32- or 64-bit code.
    pub fn opcode(&self) -> String {
        let prefix = |byte, name| Some(name).filter(|_| self.instruction.has_prefix(byte));
        let words = self.info().op_code_string().split(' ').filter_map(|word| match word {
            "o16" | "o32" => prefix(OPERAND_SIZE, "66"),
            "a16" | "a32" | "a64" => prefix(ADDRESS_SIZE, "67"),
            "o64" => prefix(REX_W, "REX.W"),
            "NP" => None,
            word => Some(word),
        });
        let first = self.prefix.map(|(_, byte)| format!("{byte:02X} ")).unwrap_or_default();
        first + &Vec::from_iter(words).join(" ")
    }

    pub fn only_in_bits(&self) -> Option<u32> {
        match (self.info().mode32(), self.instruction.decoded().code_size()) {
            (_, iced_x86::CodeSize::Code32) => Some(32),
            (false, _) => Some(64),
            (true, _) => None,
        }
    }
}
