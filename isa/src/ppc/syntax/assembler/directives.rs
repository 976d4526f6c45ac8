//! The table of directives, and those that concern sections and symbols.

use super::cursor::Cursor;
use super::error::{Result, fail, quote};
use super::macros::argument;
use super::sections::Flags;
use super::{Assembler, Attributes, Common};

type Directive = fn(&mut Assembler, &mut Cursor) -> Result<()>;

/// Each directive's names and what it does. The `conditions` module has the rest.
const DIRECTIVES: &[(&[&str], Directive)] = &[
    (&[".text"], |a, c| a.usual_section(".text", c)),
    (&[".data"], |a, c| a.usual_section(".data", c)),
    (&[".rodata"], |a, c| a.usual_section(".rodata", c)),
    (&[".bss"], |a, c| a.usual_section(".bss", c)),
    (&[".section"], Assembler::section),
    (&[".pushsection"], Assembler::push_section),
    (&[".popsection"], Assembler::pop_section),
    (&[".previous"], Assembler::previous_section),
    (&[".byte"], |a, c| a.integers(c, 1)),
    (&[".short", ".hword", ".word", ".2byte"], |a, c| a.integers(c, 2)),
    (&[".long", ".int", ".4byte"], |a, c| a.integers(c, 4)),
    (&[".quad", ".llong", ".8byte"], |a, c| a.integers(c, 8)),
    (&[".float", ".single"], |a, c| a.floats(c, f32::to_be_bytes)),
    (&[".double"], |a, c| a.floats(c, f64::to_be_bytes)),
    (&[".uleb128"], |a, c| a.leb128(c, false)),
    (&[".sleb128"], |a, c| a.leb128(c, true)),
    (&[".ascii"], |a, c| a.strings(c, &[])),
    (&[".asciz", ".string"], |a, c| a.strings(c, &[0])),
    (&[".space", ".skip", ".zero"], Assembler::space),
    (&[".fill"], Assembler::fill),
    (&[".align", ".p2align"], |a, c| a.align(c, Assembler::exponent)),
    (&[".balign"], |a, c| a.align(c, Assembler::alignment)),
    (&[".org"], Assembler::org),
    (&[".set", ".equ"], Assembler::set),
    (&[".globl", ".global", ".weak"], |a, c| a.set_visibility(c, true)),
    (&[".local"], |a, c| a.set_visibility(c, false)),
    (&[".type"], Assembler::set_type),
    (&[".size"], Assembler::set_size),
    (&[".comm"], |a, c| a.common(c, true)),
    (&[".lcomm"], |a, c| a.common(c, false)),
    (&[".rept"], Assembler::repeat_block),
    (&[".irp"], |a, c| a.repeat_for_each(c, false)),
    (&[".irpc"], |a, c| a.repeat_for_each(c, true)),
    (&[".macro"], Assembler::define_macro),
    (&[".exitm"], |a, _| a.exit_macro()),
    (&[".purgem"], |a, c| c.name().map(|name| drop(a.macros.remove(&name.to_ascii_lowercase())))),
    (&[".endr"], |_, _| fail(0, "`.endr` has no `.rept` or `.irp` before it")),
    (&[".endm"], |_, _| fail(0, "`.endm` has no `.macro` before it")),
    (&[".end"], Assembler::end),
    (&[".error", ".err"], |_, c| fail(0, format!("the source says {}", quote(argument(c))))),
    (&[".include", ".incbin"], |_, _| fail(0, "other files are not read: paste the contents in")),
    (IGNORED, ignore),
];

/// These matter only to a linker, a debugger or a listing, as do all that start with `.cfi_`.
const IGNORED: &[&str] = &[
    ".abiversion",
    ".extern",
    ".file",
    ".gnu_attribute",
    ".hidden",
    ".ident",
    ".internal",
    ".list",
    ".loc",
    ".machine",
    ".nolist",
    ".print",
    ".protected",
    ".stabd",
    ".stabn",
    ".stabs",
    ".title",
    ".warning",
];

pub fn find(name: &str) -> Option<Directive> {
    if name.starts_with(".cfi_") {
        return Some(ignore);
    }
    DIRECTIVES.iter().find(|(names, _)| names.contains(&name)).map(|entry| entry.1)
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    DIRECTIVES.iter().flat_map(|(names, _)| names.iter().copied())
}

fn ignore(_: &mut Assembler, cursor: &mut Cursor) -> Result<()> {
    cursor.take_rest();
    Ok(())
}

impl Assembler {
    fn usual_section(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        if !matches!(cursor.take_rest(), "" | "0") {
            return fail(0, "subsections are not supported: name another section with `.section`");
        }
        self.sections.select(name, Flags::usual(name))
    }

    fn section(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (at, name) = (cursor.at(), argument(cursor));
        if name.is_empty() || name.contains(char::is_control) {
            return fail(at, "expected the name of a section, such as `.rodata`");
        }
        let mut flags = Flags::usual(name);
        if cursor.eat(",") {
            let letters = cursor.string()?;
            flags.executable |= letters.contains(&b'x');
            flags.writable = letters.contains(&b'w') || flags.writable && letters.is_empty();
            flags.only_zeros |= cursor.take_rest().contains("nobits");
        }
        self.sections.select(name, flags)
    }

    fn push_section(&mut self, cursor: &mut Cursor) -> Result<()> {
        self.pushed_sections.push(self.sections.selected);
        self.section(cursor)
    }

    fn pop_section(&mut self, _: &mut Cursor) -> Result<()> {
        let Some(selected) = self.pushed_sections.pop() else {
            return fail(0, "`.popsection` has no `.pushsection` before it");
        };
        self.sections.selected = selected;
        Ok(())
    }

    fn previous_section(&mut self, _: &mut Cursor) -> Result<()> {
        let (current, previous) = self.sections.selected;
        self.sections.selected = (previous, current);
        Ok(())
    }

    fn end(&mut self, _: &mut Cursor) -> Result<()> {
        self.input.stop();
        self.conditions.clear();
        Ok(())
    }

    fn set(&mut self, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        cursor.expect(",")?;
        self.assign(name, cursor)
    }

    pub(super) fn assign(&mut self, name: &str, cursor: &mut Cursor) -> Result<()> {
        if name == "." {
            return self.org(cursor);
        }
        let value = self.expression(cursor)?;
        self.symbols.assign(name, value, &self.statement)
    }

    fn attributes(&mut self, name: &str) -> &mut Attributes {
        self.attributes.entry(name.into()).or_default()
    }

    fn set_visibility(&mut self, cursor: &mut Cursor, global: bool) -> Result<()> {
        cursor.list(|cursor| {
            self.attributes(cursor.name()?).global = Some(global);
            Ok(())
        })
    }

    fn set_type(&mut self, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        let kind = cursor.take_rest().trim_matches(|character: char| !character.is_alphabetic());
        self.attributes(name).function = matches!(kind, "function" | "STT_FUNC");
        Ok(())
    }

    fn set_size(&mut self, cursor: &mut Cursor) -> Result<()> {
        let name = cursor.name()?;
        cursor.expect(",")?;
        let size = self.expression(cursor)?;
        self.sizes.push((name.into(), size, self.statement.clone()));
        Ok(())
    }

    fn common(&mut self, cursor: &mut Cursor, global: bool) -> Result<()> {
        let name = cursor.name()?;
        cursor.expect(",")?;
        let size = self.count(cursor)?;
        let natural = if global && size > 8 { 16 } else { 8 };
        let alignment = self.optional(cursor, Self::alignment)?.unwrap_or(natural);
        let attributes = self.attributes(name);
        attributes.global.get_or_insert(global);
        attributes.size = Some(size);
        let statement = self.statement.clone();
        self.commons.push(Common { name: name.into(), size, alignment, statement });
        Ok(())
    }
}
