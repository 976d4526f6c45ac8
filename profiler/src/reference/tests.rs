//! The reference against the decoders and the handlers: nothing missing, and nothing made up.

use std::collections::BTreeSet;

use porbeagle_isa::bus::{Bus, Denied, Hint, Maintenance, Operands};
use porbeagle_isa::ppc::{self, Model, Part, Simplified};
use porbeagle_isa::x86::{self, Bits};
use porbeagle_sim::InstructionSet::{PowerPc, X86};

use super::x86::samples::{SAMPLES, has_memory_operand};
use super::*;

/// Memory that is all zeros.
struct Empty;

impl Bus for Empty {
    fn read(&mut self, _: u64, bytes: &mut [u8]) -> Result<(), Denied> {
        bytes.fill(0);
        Ok(())
    }

    fn write(&mut self, _: u64, _: &[u8]) -> Result<(), Denied> {
        Ok(())
    }

    fn zero_line(&mut self, _: u64, _: u16) -> Result<(), Denied> {
        Ok(())
    }

    fn maintain(&mut self, _: u64, _: Maintenance) -> Result<(), Denied> {
        Ok(())
    }

    fn hint(&mut self, _: u64, _: Hint) {}

    fn last_access_is_transient(&mut self) {}

    fn operands(&mut self, _: Operands) {}
}

fn articles(name: &str, set: InstructionSet) -> Vec<Article> {
    look_up(name, &[set]).unwrap_or_else(|message| panic!("{name}: {message}"))
}

/// Every form that decoding finds, with each opcode, prefix and kind of ModRM byte.
fn x86_forms(bits: Bits) -> Vec<x86::Instruction> {
    let prefixes: [&[u8]; 5] = [&[], &[0x66], &[0xf2], &[0xf3], &[0x67]];
    let widths: &[&[u8]] = if bits == Bits::B64 { &[&[], &[0x48]] } else { &[&[]] };
    let escapes: [&[u8]; 4] = [&[], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]];
    let (mut seen, mut forms) = (BTreeSet::new(), Vec::new());
    for (prefix, escape) in prefixes.iter().flat_map(|&it| escapes.map(|escape| (it, escape))) {
        for width in widths {
            let mut bytes = [prefix, width, escape].concat();
            let at = bytes.len();
            bytes.resize(x86::Instruction::LONGEST, 0);
            for opcode in 0..=u8::MAX {
                for modrm in (0..0x40).step_by(8).chain(0xc0..=0xff) {
                    (bytes[at], bytes[at + 1]) = (opcode, modrm);
                    let Some(it) = x86::Instruction::decode(bits, 0, &bytes) else { continue };
                    if it.is_legal() && seen.insert((it.decoded().code(), has_memory_operand(&it)))
                    {
                        forms.push(it);
                    }
                }
            }
        }
    }
    forms
}

#[test]
fn every_powerpc_row_and_simplified_mnemonic_has_an_article_that_encodes_it() {
    let rules = Vec::from_iter(Simplified::all());
    let rows = ppc::rows().map(|row| (row.mnemonic, row));
    // With a second operand, `mfcr` is also the old name of `mfocrf`.
    let simplified = rules.iter().filter(|it| it.name != "mfcr").map(|it| (&*it.name, it.row));
    for (name, row) in rows.chain(simplified) {
        let form = &articles(name, PowerPc)[0].forms[0];
        let word = u32::from_be_bytes(form.bytes[..].try_into().unwrap());
        assert_eq!(word & row.mask, row.pattern, "{name}");
        let explained = super::ppc::explain(word).unwrap_or_else(|| panic!("{name}"));
        assert_eq!(articles(&explained.mnemonic, PowerPc)[0].explanation, explained);
    }
    for name in super::ppc::names() {
        articles(&name, PowerPc);
    }
}

#[test]
fn a_powerpc_entry_names_each_number_of_its_row() {
    for row in ppc::rows() {
        let numbers =
            row.parts.iter().filter(|it| matches!(it, Part::Immediate(_) | Part::Optional(_)));
        let names = catalog(PowerPc).entries[row.mnemonic].numbers.split_whitespace();
        assert_eq!(names.count(), numbers.count(), "{}", row.mnemonic);
    }
}

#[test]
fn every_x86_form_that_decodes_has_an_explanation_and_a_sample() {
    let key = |it: &x86::Instruction| (it.decoded().code(), has_memory_operand(it));
    let sampled = BTreeSet::from_iter(SAMPLES.iter().map(|it| key(&it.instruction)));
    let forms = [Bits::B32, Bits::B64].map(x86_forms).concat();
    assert!(forms.len() > 3000, "{}", forms.len());
    let missing =
        forms.iter().filter(|it| !sampled.contains(&key(it)) || super::x86::explain(it).is_none());
    assert_eq!(BTreeSet::from_iter(missing.map(key)), BTreeSet::new());
}

#[test]
fn every_entry_is_for_an_instruction_that_runs_or_says_that_it_does_not() {
    let mut wrong = Vec::new();
    for set in [PowerPc, X86] {
        for name in catalog(set).entries.keys() {
            for form in articles(name, set).iter().flat_map(|it| &it.forms) {
                if is_supported(set, form) != form.is_simulated {
                    wrong.push(form.example.clone());
                }
            }
        }
    }
    assert_eq!(wrong, [""; 0]);
}

/// Whether the form's handler does its work, in supervisor state.
fn is_supported(set: InstructionSet, form: &Form) -> bool {
    if set == PowerPc {
        let word = u32::from_be_bytes(form.bytes[..].try_into().unwrap());
        let mut cpu = ppc::Cpu::new(Model::G5);
        cpu.set_msr(cpu.msr() & !ppc::msr::PR);
        let outcome = ppc::Instruction::decode(word).unwrap().execute(&mut cpu, &mut Empty);
        return outcome != Err(ppc::Trap::Unsupported);
    }
    let bits = if form.only_in_bits == Some(32) { Bits::B32 } else { Bits::B64 };
    let mut cpu = x86::Cpu::new(bits, x86::Identity::default());
    cpu.supervisor = true;
    let instruction = x86::Instruction::decode(bits, 0, &form.bytes).unwrap();
    x86::Operation::new(&instruction).run(&mut cpu, &mut Empty) != Err(x86::Trap::Unsupported)
}

#[test]
fn every_entry_is_whole_sentences_and_no_two_say_the_same() {
    for set in [PowerPc, X86] {
        let mut said = std::collections::BTreeMap::new();
        for (name, Entry { title, text, note, remark, .. }) in catalog(set).described() {
            for prose in [text, note, remark].into_iter().filter(|it| !it.is_empty()) {
                let is_clean = !prose.contains(['{', '}']) && !prose.contains("  ");
                assert!(is_clean && prose.ends_with('.'), "{name}: {prose}");
                assert!(prose.matches('`').count() % 2 == 0, "{name}: {prose}");
            }
            assert!(!text.is_empty() && !title.contains('{'), "{name}");
            assert_eq!(said.insert((title, text), name), None, "{name}");
        }
    }
}
