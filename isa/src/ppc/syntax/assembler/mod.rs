//! An assembler for GNU syntax that also does the linker's job, for one file.
//!
//! One pass reads the statements and fixes every size. What depends on a later label or on the
//! address of a section is patched in at the end. `docs/assembly.md` describes the language.

mod conditions;
mod cursor;
mod data;
mod directives;
mod error;
mod expansion;
mod expression;
mod instruction;
mod limits;
mod macros;
mod sections;
mod source;
mod symbols;
mod value;

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use conditions::Condition;
use cursor::Cursor;
pub use error::AssemblyError;
use error::{Fault, Result, fail, quote, suggestion};
use expansion::Input;
use expression::Expression;
use instruction::Parsed;
use macros::Macro;
pub use sections::Section;
use sections::{Flags, Sections};
use source::Statement;
use symbols::{Effort, Symbols};
use value::{Meaning, Value};

/// A program, ready to be put in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assembly {
    /// `.text`, at the origin. Then every other section that is not empty, each on its own page.
    pub sections: Vec<Section>,
    /// The named labels, by address. Those that start with `.L` are left out.
    pub symbols: Vec<Symbol>,
    /// Each instruction's address and source line, counted from 1, by address. What a macro
    /// produces has the line of the call.
    pub lines: Vec<(u64, u32)>,
}

/// A named label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// Where it stands.
    pub address: u64,
    /// What `.size`, `.comm` or `.lcomm` gave it.
    pub size: Option<u64>,
    /// Whether `.globl`, `.weak` or `.comm` named it.
    pub global: bool,
    /// Whether `.type` called it a function.
    pub function: bool,
}

/// Assembles a source in GNU syntax, with `.text` at `origin`. It stops at the first error.
///
/// ```
/// let assembly = porbeagle_isa::ppc::assemble("1: bdnz 1b", 0x1000_0000)?;
/// assert_eq!(assembly.sections[0].bytes, [0x42, 0, 0, 0]);
/// # Ok::<(), porbeagle_isa::ppc::AssemblyError>(())
/// ```
pub fn assemble(source: &str, origin: u64) -> Result<Assembly, AssemblyError> {
    if source.len() as u64 > limits::TEXT {
        let limit = limits::TEXT / limits::MIB;
        return Err(whole_source_error(format!("the source is over {limit} MiB: use GNU as")));
    }
    let mut assembler = Assembler::new(source::statements(source)?, origin);
    while let Some(statement) = assembler.input.next()? {
        assembler.statement = statement;
        assembler.read_statement().map_err(|fault| assembler.statement.error(fault))?;
    }
    assembler.finish()
}

fn whole_source_error(message: String) -> AssemblyError {
    AssemblyError { line: 1, column: 1, message }
}

#[derive(Clone, Copy, Default)]
struct Attributes {
    global: Option<bool>,
    function: bool,
    size: Option<u64>,
}

/// Space that `.comm` or `.lcomm` asked for. It goes at the end of `.bss`.
struct Common {
    name: String,
    size: u64,
    alignment: u64,
    statement: Statement,
}

/// Bytes whose number is known at once, but whose value may not be.
enum Content {
    Instruction(Parsed),
    Integer(Expression, usize),
}

impl Content {
    fn size(&self) -> usize {
        match self {
            Self::Instruction(_) => 4,
            Self::Integer(_, size) => *size,
        }
    }

    fn bytes(&self, symbols: &mut Symbols, effort: Effort) -> Result<Vec<u8>> {
        match self {
            Self::Instruction(parsed) => Ok(parsed.encode(symbols, effort)?.to_be_bytes().into()),
            Self::Integer(expression, size) => {
                let value = symbols.evaluate(expression, effort, false)?;
                data::integer_bytes(symbols.absolute(value, expression.at)?, *size, expression.at)
            }
        }
    }
}

struct Assembler {
    input: Input,
    /// The statement at hand.
    statement: Statement,
    macros: HashMap<String, Rc<Macro>>,
    conditions: Vec<Condition>,
    sections: Sections,
    pushed_sections: Vec<(usize, usize)>,
    symbols: Symbols,
    attributes: HashMap<String, Attributes>,
    sizes: Vec<(String, Expression, Statement)>,
    commons: Vec<Common>,
    patches: Vec<(Value, Content, Statement)>,
    lines: Vec<(Value, u32)>,
}

impl Assembler {
    fn new(source: Vec<Statement>, origin: u64) -> Self {
        let mut symbols = Symbols::default();
        symbols.bases.push(origin);
        Self {
            input: Input::new(source),
            statement: Statement::default(),
            macros: HashMap::new(),
            conditions: Vec::new(),
            sections: Sections::new(origin),
            pushed_sections: Vec::new(),
            symbols,
            attributes: HashMap::new(),
            sizes: Vec::new(),
            commons: Vec::new(),
            patches: Vec::new(),
            lines: Vec::new(),
        }
    }

    fn read_statement(&mut self) -> Result<()> {
        let text = self.statement.text.clone();
        let cursor = &mut Cursor::new(&text);
        let word = cursor.word();
        let keyword = word.to_ascii_lowercase();
        if self.conditional(&keyword, cursor)? || text.is_empty() {
            return Ok(());
        }
        if word.is_empty() {
            return cursor.expected("a label, instruction or directive");
        } else if cursor.eat(":") {
            self.symbols.define_label(word, self.sections.here(), self.statement.line)?;
        } else if cursor.eat("=") {
            self.assign(Cursor::new(word).name()?, cursor)?;
        } else if let Some(called) = self.macros.get(&keyword).cloned() {
            self.call_macro(&called, cursor)?;
        } else if let Some(directive) =
            word.starts_with('.').then(|| directives::find(&keyword)).flatten()
        {
            directive(self, cursor)?;
        } else {
            self.instruction(&keyword, cursor)?;
        }
        cursor.expect_end()
    }

    fn instruction(&mut self, mnemonic: &str, cursor: &mut Cursor) -> Result<()> {
        let here = self.sections.here();
        let Some(parsed) = Parsed::parse(mnemonic, cursor, &mut self.symbols, here)? else {
            return self.unknown(mnemonic, cursor.is_done());
        };
        if self.sections.padding(4) != 0 {
            return fail(
                0,
                "this instruction is not on a word boundary: put `.balign 4` before it",
            );
        }
        if self.sections.flags().loaded {
            self.lines.push((here, self.statement.called_from.unwrap_or(self.statement.line)));
        }
        self.emit(Content::Instruction(parsed))
    }

    fn unknown(&self, name: &str, stands_alone: bool) -> Result<()> {
        let macros = self.macros.keys().map(String::as_str);
        let known = instruction::mnemonics().chain(directives::names()).chain(macros);
        let what = if name.starts_with('.') { "directive" } else { "mnemonic" };
        let mut message = format!("unknown {what} {}", quote(name));
        match suggestion(name, known) {
            Some(question) => message += &format!(": {question}"),
            None if stands_alone => message += ": a label needs a colon after it",
            None => {}
        }
        if self.statement.follows_semicolon {
            message += " (`;` starts a new statement; a comment starts with `#`)";
        }
        fail(0, message)
    }

    fn emit(&mut self, content: Content) -> Result<()> {
        match content.bytes(&mut self.symbols, Effort::Early) {
            Ok(bytes) => self.sections.repeat(&bytes, 1),
            Err(fault) if fault.premature => {
                let size = content.size() as u64;
                self.patches.push((self.sections.here(), content, self.statement.clone()));
                self.sections.repeat(&[0], size)
            }
            Err(fault) => Err(fault),
        }
    }

    fn expression(&mut self, cursor: &mut Cursor) -> Result<Expression> {
        Expression::parse(cursor, &mut self.symbols, self.sections.here())
    }

    /// An expression whose value cannot wait.
    fn value(&mut self, cursor: &mut Cursor) -> Result<Value> {
        let expression = self.expression(cursor)?;
        self.symbols.evaluate(&expression, Effort::Now, false)
    }

    fn constant(&mut self, cursor: &mut Cursor) -> Result<i64> {
        let (at, value) = (cursor.at(), self.value(cursor)?);
        self.symbols.absolute(value, at)
    }

    fn count(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let (at, number) = (cursor.at(), self.constant(cursor)?);
        number.try_into().or_else(|_| fail(at, format!("expected 0 or more, found {number}")))
    }

    fn finish(mut self) -> Result<Assembly, AssemblyError> {
        self.check_conditions_closed()?;
        for common in mem::take(&mut self.commons) {
            self.reserve(&common).map_err(|fault| common.statement.error(fault))?;
        }
        self.symbols.bases = self.sections.lay_out().ok_or_else(|| {
            whole_source_error("the program runs past the last address: lower its origin".into())
        })?;
        self.symbols.settle()?;
        for (place, content, statement) in &self.patches {
            let bytes = content.bytes(&mut self.symbols, Effort::Final);
            let patched = bytes.and_then(|bytes| self.sections.patch(*place, &bytes));
            patched.map_err(|fault| statement.error(fault))?;
        }
        for (name, size, statement) in mem::take(&mut self.sizes) {
            let size = self.size(&size).map_err(|fault| statement.error(fault))?;
            self.attributes.entry(name).or_default().size = Some(size);
        }

        let lines = self.lines.iter().filter_map(|&(at, line)| Some((self.address(at)?, line)));
        let mut lines: Vec<_> = lines.collect();
        lines.sort();
        Ok(Assembly { symbols: self.named_labels(), lines, sections: self.sections.finish() })
    }

    fn reserve(&mut self, common: &Common) -> Result<()> {
        self.sections.select(".bss", Flags::usual(".bss"))?;
        self.sections.align(common.alignment, Some(0), u64::MAX)?;
        self.symbols.define_label(&common.name, self.sections.here(), common.statement.line)?;
        self.sections.repeat(&[0], common.size)
    }

    fn size(&mut self, expression: &Expression) -> Result<u64> {
        match self.symbols.evaluate(expression, Effort::Final, false)? {
            Value { number: size @ 0.., meaning: Meaning::Number } => Ok(size as u64),
            _ => Err(Fault::new(expression.at, "expected a size, such as `.-name`")),
        }
    }

    /// Where `place` is in the running program, if anywhere.
    fn address(&self, place: Value) -> Option<u64> {
        let Meaning::Offset(section) = place.meaning else { return None };
        let address = self.symbols.bases[section].wrapping_add_signed(place.number);
        self.sections.is_loaded(section).then_some(address)
    }

    /// Labels, and global aliases of them such as `_start = main`.
    fn named_labels(&self) -> Vec<Symbol> {
        let symbols = self.symbols.defined().filter_map(|(name, place, is_label)| {
            let Attributes { global, function, size } =
                self.attributes.get(name).copied().unwrap_or_default();
            let (address, global) = (self.address(place)?, global == Some(true));
            let listed = (is_label || global) && !name.starts_with(".L");
            listed.then(|| Symbol { name: name.into(), address, size, global, function })
        });
        let mut symbols: Vec<_> = symbols.collect();
        symbols.sort_by_key(|symbol| symbol.address);
        symbols
    }
}
