//! PowerPC assembly source, run as a small Linux program.

use std::sync::Arc;

use porbeagle_isa::ppc::{self, Assembly, Section};

use super::identify::{BUILD_X86_SOURCE, looks_like_x86};
use super::symbols::{self, Label};
use super::{Image, LoadError, Program, Segment, Start, Symbol, Target, printable};
use crate::memory::Protection;

/// Where the linker puts a static program's code.
const ORIGIN: u64 = 0x1000_0000;

pub fn load(name: &str, file: &[u8]) -> Result<Program, LoadError> {
    let source = crate::input::text(file);
    let assembly = ppc::assemble(&source, ORIGIN).map_err(|error| {
        let mut message = format!("{}:{error}", printable(name));
        if looks_like_x86(&source) {
            message += if message.ends_with('?') { "" } else { "." };
            message += &format!(" Only PowerPC source runs directly: {BUILD_X86_SOURCE}");
        }
        LoadError(message)
    })?;
    let labels = labels(&assembly);
    let find = |name: &str| labels.iter().find(|label| label.name == name).map(|it| it.address);
    let text = &assembly.sections[0];
    let first_instruction = assembly.lines.first().map(|&(address, _)| address);
    let entry = find("_start").or(find("main")).or(first_instruction);
    let Some(entry) = entry.or((text.size > 0).then_some(text.address)) else {
        return Err(LoadError::about(name, "has no instructions: write some in its .text section"));
    };

    let (mut bytes, mut segments) = (Vec::new(), Vec::new());
    for section in assembly.sections.iter().filter(|section| section.size > 0) {
        let &Section { address, size, executable, writable, .. } = section;
        segments.push(Segment {
            addresses: address..address + size,
            contents: bytes.len()..bytes.len() + section.bytes.len(),
            // Code may change itself without asking.
            protection: Protection {
                read: true,
                write: writable || executable,
                execute: executable,
            },
        });
        bytes.extend(&section.bytes);
    }
    // Running off the end of `.text` exits, unless more code follows at once.
    let after_text = (text.address + text.size).next_multiple_of(4);
    let is_code = |section: &Section| section.executable && section.address == after_text;
    let end = Some(after_text).filter(|_| !assembly.sections.iter().any(is_code));
    let image = Image {
        target: Target::LinuxPpc32,
        bytes: Arc::new(bytes),
        segments,
        slide: 0,
        entry,
        descriptor: None,
        start: Start::Routine { end, is_main: find("_start").is_none() && find("main").is_some() },
        executable_stack: true,
        executable_data: true,
    };
    let mut symbols = symbols::functions(labels.clone(), &image);
    name_leading_code(&mut symbols, &assembly, &labels, name);
    let variables = super::data::of_assembly(&assembly);
    let source_lines = Some(super::SourceLines::Assembly(assembly.lines));
    Ok(Program {
        name: name.into(),
        symbols,
        variables,
        unnamed: Vec::new(),
        source_lines,
        image,
        linking: Default::default(),
    })
}

/// The labels that lie in code, by address.
fn labels(assembly: &Assembly) -> Vec<Label<'_>> {
    let mut code: Vec<_> = assembly.sections.iter().filter(|section| section.executable).collect();
    code.sort_by_key(|section| section.address);
    let labels = assembly.symbols.iter().filter_map(|symbol| {
        let section = code[..code.partition_point(|it| it.address <= symbol.address)].last()?;
        let section_end = section.address + section.size;
        (symbol.address < section_end).then_some(Label {
            name: &symbol.name,
            suffix: "",
            address: symbol.address,
            size: symbol.size.unwrap_or(0),
            section_end,
            is_function: symbol.function,
            is_global: symbol.global,
            is_weak: false,
        })
    });
    labels.collect()
}

/// Names the code before the first function of each section: by its first label, or else the file.
fn name_leading_code(symbols: &mut Vec<Symbol>, assembly: &Assembly, labels: &[Label], file: &str) {
    let mut leading = Vec::new();
    for &Section { address, size, .. } in assembly.sections.iter().filter(|it| it.executable) {
        let function = symbols.get(symbols.partition_point(|symbol| symbol.address < address));
        let end = function.map_or(u64::MAX, |symbol| symbol.address).min(address + size);
        let label = labels.get(labels.partition_point(|label| label.address < address));
        let name = label.filter(|label| label.address < end).map_or(file, |label| label.name);
        if end > address {
            leading.push(Symbol { name: name.into(), address, size: end - address });
        }
    }
    symbols.extend(leading);
    symbols.sort_by_key(|symbol| symbol.address);
}
