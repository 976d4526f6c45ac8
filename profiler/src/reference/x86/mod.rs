//! x86's articles, from iced-x86's opcodes and the names that either syntax gives them.

pub(super) mod samples;

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Code, Mnemonic};
use porbeagle_isa::x86::{Bits, Extension, Instruction, Syntax};
use porbeagle_sim::InstructionSet;

use super::catalog::X86;
use super::{Article, Encoding, Explanation, Form};
use samples::{LOCK, Prefix, REP, REPE, REPNE, SAMPLES, Sample, entry_name, name_of};

/// The letters with which AT&T's syntax gives a size.
const SIZES: [char; 4] = ['b', 'w', 'l', 'q'];

/// Disassemblers print these before an instruction, though they change nothing on a Core 2.
const IDLE_PREFIXES: [&str; 5] = ["cs", "ds", "data16", "notrack", "bnd"];

pub(super) fn names() -> Vec<String> {
    SAMPLES.iter().flat_map(|it| &it.names).chain(X86.entries.keys()).cloned().collect()
}

/// The name for which `name` is another, with the same size if it has one.
fn synonym(name: &str) -> Option<String> {
    let of = |name| X86.entries.get(name).map(|it| &it.same_as).filter(|it| !it.is_empty());
    of(name).cloned().or_else(|| {
        let stem = name.strip_suffix(SIZES)?;
        Some(of(stem)?.clone() + &name[stem.len()..])
    })
}

fn prefix_named(name: &str) -> Option<Prefix> {
    let name = synonym(name).unwrap_or(name.into());
    [LOCK, REP, REPE, REPNE].into_iter().find(|prefix| prefix.0 == name)
}

/// The articles for a mnemonic, which may follow a prefix. Any operands are ignored.
pub(super) fn find(query: &str) -> Vec<Article> {
    let words = query.split(|it: char| it.is_whitespace() || it == ';');
    let mut words =
        words.filter(|word| !word.is_empty()).skip_while(|it| IDLE_PREFIXES.contains(it));
    let first = words.next().unwrap_or_default();
    match (prefix_named(first), words.next()) {
        (None, _) => by_name(first, None),
        (Some((_, byte)), Some(name)) => Some(by_name(name, Some(byte)))
            .filter(|it| !it.is_empty())
            .unwrap_or_else(|| by_name(name, None).into_iter().chain(find(first)).collect()),
        (Some(prefix), None) => {
            let shown = SAMPLES.iter().filter(|it| {
                it.prefix == Some(prefix)
                    && (prefix != LOCK || it.instruction.decoded().memory_size().size() == 4)
            });
            let found = article(prefix.0, &Vec::from_iter(shown));
            let remarks = remark(first, prefix.0).into_iter().collect();
            found.map(|it| Article { remarks, spellings: Vec::new(), ..it }).into_iter().collect()
        }
    }
}

/// Locked forms are shown only if `prefix` asks for them.
fn by_name(name: &str, prefix: Option<u8>) -> Vec<Article> {
    let has_prefix = |sample: &&Sample| match prefix {
        None => sample.prefix != Some(LOCK),
        Some(byte) => sample.prefix.is_some_and(|it| it.1 == byte),
    };
    let mut articles = Vec::new();
    for (wanted, is_synonym) in
        synonym(name).map(|it| (it, true)).into_iter().chain([(name.into(), false)])
    {
        let mut by_entry = BTreeMap::<_, Vec<_>>::new();
        for sample in SAMPLES.iter().filter(has_prefix).filter(|it| it.names.contains(&wanted)) {
            let entry = &sample.names[0];
            by_entry.entry((*entry != wanted, entry)).or_default().push(sample);
        }
        articles.extend(by_entry.into_iter().filter_map(|((_, entry), samples)| {
            let remark = match is_synonym || name == entry {
                true => remark(name, entry),
                false => Some(format!("`{name}` is a name for these forms of `{entry}`.")),
            };
            let mut article = article(entry, &samples)?;
            article.remarks.extend(remark);
            article.spellings.retain(|it| it != name);
            Some(article)
        }));
    }
    articles
}

/// For one who asked for `name`, and is shown `entry`.
fn remark(name: &str, entry: &str) -> Option<String> {
    let own = X86.entries.get(name).map(|it| it.remark.clone()).filter(|it| !it.is_empty());
    own.or_else(|| (name != entry).then(|| format!("`{name}` is another name for `{entry}`.")))
}

fn article(name: &str, samples: &[&Sample]) -> Option<Article> {
    let entry = X86.entries.get(name)?;
    let mut forms: Vec<Form> = Vec::new();
    for sample in samples {
        let (instruction, opcode) = (&sample.instruction, sample.opcode());
        let decoded = instruction.decoded();
        let moves_control = decoded.mnemonic() == Mnemonic::Mov && decoded.is_privileged();
        let form = Form {
            syntax: sample.syntax(),
            stands_for: None,
            encoding: Encoding::Opcode(opcode.clone()),
            example: instruction.text(Syntax::Att),
            bytes: instruction.bytes().into(),
            only_in_bits: sample.only_in_bits(),
            is_simulated: entry.simulated && !instruction.is_far() && !moves_control,
        };
        // A jump has an opcode of its own for each mode, with the same bytes.
        match forms.iter_mut().find(|it| it.syntax == form.syntax && it.bytes == form.bytes) {
            Some(twin) => twin.only_in_bits = None,
            None => forms.push(form),
        }
    }
    forms.sort_by_key(|it| it.only_in_bits == Some(32));
    let synonyms = X86.entries.iter().filter(|(_, it)| it.same_as == name && it.remark.is_empty());
    let spellings = samples.iter().flat_map(|it| &it.names).chain(synonyms.map(|(name, _)| name));
    let spellings = BTreeSet::from_iter(spellings.filter(|it| *it != name).cloned());
    Some(Article {
        spellings: spellings.into_iter().collect(),
        forms,
        ..entry.article(InstructionSet::X86, entry.explanation(name))
    })
}

/// The article for the form that `bytes` are, in 64-bit code or else in 32-bit code.
pub(super) fn decode(bytes: &[u8]) -> Option<Result<Article, String>> {
    let mut decoded = [Bits::B64, Bits::B32].into_iter().filter_map(|bits| {
        let instruction = Instruction::decode(bits, 0, bytes)?;
        (instruction.bytes() == bytes && !instruction.decoded().is_invalid())
            .then_some((bits as u32, instruction))
    });
    let (bits, instruction) = decoded.next()?;
    let text = instruction.text(Syntax::Att);
    if let Some(extension) = instruction.missing_extension() {
        return Some(Err(not_run(&text, &extension)));
    }
    let is_prefixed = instruction.repeats() || instruction.decoded().has_lock_prefix();
    let sample = SAMPLES.iter().find(|it| {
        it.instruction.decoded().code() == instruction.decoded().code()
            && samples::has_memory_operand(&it.instruction)
                == samples::has_memory_operand(&instruction)
            && it.prefix.map_or(!is_prefixed, |(_, byte)| instruction.has_prefix(byte))
    })?;
    let mut article = article(&sample.names[0], &[sample])?;
    article.remarks.push(format!("In {bits}-bit code those bytes are `{text}`."));
    (article.forms[0].example, article.forms[0].bytes) = (text, bytes.into());
    Some(Ok(article))
}

pub fn explain(instruction: &Instruction) -> Option<Explanation> {
    let name = entry_name(instruction);
    let entry = X86.entries.get(&name).filter(|_| instruction.missing_extension().is_none())?;
    let mut explanation = entry.explanation(&name);
    if instruction.decoded().has_lock_prefix() {
        explanation.text += " The `lock` makes it atomic, and a barrier to all other accesses.";
    }
    Some(explanation)
}

/// Why there is no article for an instruction of a later extension.
pub(super) fn later(mnemonic: &str) -> Option<String> {
    let named = |name: &str| Mnemonic::values().find(|&it| name_of(it) == name);
    let found = named(mnemonic).or_else(|| named(mnemonic.strip_suffix(SIZES)?))?;
    let code = Code::values().find(|code| code.mnemonic() == found)?;
    Some(not_run(mnemonic, &Extension::of(code)?))
}

fn not_run(text: &str, Extension { name, avoided_by }: &Extension) -> String {
    let remedy = avoided_by.map(|option| format!(": compile with {option}")).unwrap_or_default();
    format!("`{text}` belongs to x86's {name} extension, which Porbeagle does not run{remedy}")
}
