//! Buffers, and what a script writes to memory or expects to find there.

use std::ops::Range;

use super::node::{Content, Node, Read, Table};
use super::scope::{Files, INDEX, NEXT, PREVIOUS, Scope};
use super::steps::fits;
use super::value::Expression;
use crate::input::Kind;
use crate::memory::PAGE_SIZE;
use crate::os::driver::layout::{Arena, BUFFERS};

const LARGEST: u64 = BUFFERS.end - BUFFERS.start;

/// The longest line of any processor.
const USUAL_ALIGNMENT: u64 = 128;

const BUFFER_KEYS: &[&str] =
    &["name", "size", "count", "align", "guard", "fill", "file", "set", "links", "shuffle"];

pub struct Buffer {
    pub name: String,
    pub addresses: Range<u64>,
    /// A page after it that is not mapped, if it has one.
    pub guard: Option<Range<u64>>,
    /// The elements, which lie one after another.
    pub count: u64,
    pub fill: Fill,
    /// Set in each element, at offsets from its start.
    pub fields: Vec<Field>,
    pub links: Option<Links>,
    /// Whether the links join the elements in a scrambled order.
    pub is_shuffled: bool,
}

#[derive(Clone)]
pub enum Fill {
    /// These bytes once, and then zeros.
    Once(Vec<u8>),
    Repeated(Vec<u8>),
    Random,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    Ring,
    List,
}

/// How an integer lies in memory.
#[derive(Clone, Copy)]
pub struct Format {
    pub size: usize,
    pub is_big_endian: bool,
}

/// Something to write, or to compare.
pub struct Field {
    /// The key as it was written.
    pub key: String,
    pub address: Expression,
    pub data: Data,
}

pub enum Data {
    /// One after another.
    Integers(Format, Vec<Expression>),
    Bytes(Vec<u8>),
}

pub struct Copy {
    pub from: Expression,
    pub to: Expression,
    pub size: Expression,
}

/// What a step or a device does to memory and registers.
#[derive(Default)]
pub struct Changes {
    pub copies: Vec<Copy>,
    pub fields: Vec<Field>,
}

impl Buffer {
    /// Reads only what gives it its place, which linking needs.
    pub fn place(node: &Node, files: &Files, arena: &mut Arena) -> Read<Self> {
        let table = node.table(BUFFER_KEYS)?;
        let count = table.read("count", |it| it.integer_in(1, 1 << 24))?.unwrap_or(1);
        let file = table.read("file", |it| files.read(it, Kind::Binary))?;
        let size = match (&file, table.get("size")) {
            (Some(file), None) if count == 1 => file.len().max(1) as u64,
            _ => table.require("size")?.size(1, LARGEST)? * count,
        };
        if let Some(file) = file.as_ref().filter(|file| file.len() as u64 > size) {
            let problem = format!("this file has {} bytes, and the buffer only {size}", file.len());
            return Err(table.require("file")?.mistake(problem));
        }
        let usual = if size < PAGE_SIZE { USUAL_ALIGNMENT } else { PAGE_SIZE };
        let alignment = table.read("align", |it| {
            let alignment = Some(it.size(1, 1 << 28)?).filter(|it| it.is_power_of_two());
            alignment.ok_or_else(|| it.mistake("an alignment must be a power of two"))
        })?;
        let is_guarded = table.read("guard", Node::flag)?.unwrap_or(false);
        let start = match is_guarded {
            true => take_guarded(arena, size, alignment.unwrap_or(1)),
            false => arena.take(size, alignment.unwrap_or(usual)),
        };
        let start = start.ok_or_else(|| node.mistake("the buffers together exceed 768 MiB"))?;
        let guard = (start + size).next_multiple_of(PAGE_SIZE);
        let fill = match (file, table.get("fill")) {
            (Some(_), Some(fill)) => return Err(fill.mistake("give `file` or `fill`, not both")),
            (None, Some(fill)) => Fill::read(fill)?,
            (file, None) => Fill::Once(file.unwrap_or_default()),
        };
        let links = [("ring", Links::Ring), ("list", Links::List)];
        let links = table.read("links", |it| it.choice(&links))?;
        if links.is_none() {
            table.forbid(&["shuffle"], "`links`")?;
        }
        Ok(Self {
            name: table.require("name")?.text()?.into(),
            addresses: start..start + size,
            guard: is_guarded.then_some(guard..guard + PAGE_SIZE),
            count,
            fill,
            fields: Vec::new(),
            links,
            is_shuffled: table.read("shuffle", Node::flag)?.unwrap_or(false),
        })
    }

    pub fn element_size(&self) -> u64 {
        (self.addresses.end - self.addresses.start) / self.count
    }

    /// Reads the rest, once every name is known.
    pub fn read_fields(&mut self, node: &Node, scope: &mut Scope) -> Read<()> {
        let table = node.table(BUFFER_KEYS)?;
        if let (Some(file), Files::Folder(folder)) = (table.get("file"), &scope.files) {
            scope.inputs.push(folder.join(file.text()?));
        }
        scope.locals = if self.links.is_some() { &[INDEX, NEXT, PREVIOUS] } else { &[INDEX] };
        for (key, value) in table.read("set", Node::entries)?.unwrap_or_default() {
            let field = scope.field(key, value)?;
            let end = field.address.constant().map(|it| it.saturating_add(field.data.size()));
            if end.is_none_or(|end| end > self.element_size()) {
                let size = self.element_size();
                return Err(
                    key.mistake(format!("this must be an offset that fits in {size} bytes"))
                );
            }
            self.fields.push(field);
        }
        scope.locals = &[];
        Ok(())
    }
}

/// Where `size` bytes start if they end as near to a spare page as `alignment` allows.
fn take_guarded(arena: &mut Arena, size: u64, alignment: u64) -> Option<u64> {
    let pages = size.next_multiple_of(PAGE_SIZE);
    let first = arena.take(pages + PAGE_SIZE, alignment.max(PAGE_SIZE))?;
    Some(first + (pages - size) / alignment * alignment)
}

impl Fill {
    fn read(node: &Node) -> Read<Self> {
        if let Content::Text(_) = node.content {
            let counting = node.choice(&[("counting", true), ("random", false)])?;
            return Ok(if counting { Self::Repeated((0..=255).collect()) } else { Self::Random });
        }
        let bytes = node.items().iter().map(|byte| Ok(byte.integer_in(0, 255)? as u8));
        let bytes: Vec<_> = bytes.collect::<Read<_>>()?;
        Ok(if bytes.iter().all(|&it| it == 0) {
            Self::Once(Vec::new())
        } else {
            Self::Repeated(bytes)
        })
    }
}

impl Data {
    pub fn size(&self) -> u64 {
        match self {
            Self::Integers(format, values) => (format.size * values.len()) as u64,
            Self::Bytes(bytes) => bytes.len() as u64,
        }
    }
}

impl Scope {
    /// One entry of a `set` or the like: "address:type" = value.
    fn field(&mut self, key: &Node, value: &Node) -> Read<Field> {
        let text = key.text()?;
        // TOML reads `card.status = 1` as a table within a table.
        if let Ok([(inner, _), ..]) = value.entries()
            && inner.text()? != "string"
        {
            let whole = format!("{text}.{}", inner.text()?);
            return Err(key.mistake(format!("a key with a dot needs quotes: write \"{whole}\"")));
        }
        let typed = text.rsplit_once(':').filter(|(address, _)| !address.ends_with(':'));
        let (address, kind) = typed.map_or((text, "ptr"), |(address, kind)| (address, kind.trim()));
        let address = self.expression(address).map_err(|why| key.mistake(why))?;
        let data = match kind {
            "text" => Data::Bytes(value.text()?.into()),
            "hex" => Data::Bytes(hexadecimal(value)?),
            "file" => Data::Bytes(self.file(value, Kind::Binary)?),
            _ => {
                let format = self.format(kind).ok_or_else(|| {
                    key.mistake(format!(
                        "unknown type `{kind}`: use ptr, u8, u16, u32, u64, le16, le32, le64, be16, \
                         be32, be64, text, hex or file"
                    ))
                })?;
                let values = self.values(value)?;
                let is_large = |it: &Expression| {
                    it.constant().is_some_and(|it| !fits(it, 8 * format.size as u32))
                };
                if let Some(index) = values.iter().position(is_large) {
                    let problem = format!("this does not fit in {} bits", 8 * format.size);
                    return Err(value.items()[index].mistake(problem));
                }
                Data::Integers(format, values)
            }
        };
        Ok(Field { key: text.into(), address, data })
    }

    fn format(&self, kind: &str) -> Option<Format> {
        let native = self.convention.is_big_endian();
        if kind == "ptr" {
            return Some(Format { size: self.convention.word(), is_big_endian: native });
        }
        let orders = [("u", native), ("i", native), ("le", false), ("be", true)];
        let (bits, is_big_endian) =
            orders.iter().find_map(|(prefix, order)| Some((kind.strip_prefix(prefix)?, *order)))?;
        let size = 1 << ["8", "16", "32", "64"].iter().position(|it| *it == bits)?;
        Some(Format { size, is_big_endian })
    }

    /// A table of "address:type" = value.
    pub fn fields(&mut self, node: Option<&Node>) -> Read<Vec<Field>> {
        let entries = node.map_or(Ok(&[][..]), Node::entries)?;
        let fields = entries.iter().map(|(key, value)| {
            let field = self.field(key, value)?;
            if field.address.constant().is_some_and(|address| address < PAGE_SIZE) {
                let fix = format!("write \"name+{}\"", field.key);
                return Err(key.mistake(format!("this is an offset, not an address: {fix}")));
            }
            Ok(field)
        });
        fields.collect()
    }

    /// The keys `copy` and `set`.
    pub fn changes(&mut self, table: Table) -> Read<Changes> {
        let copies = table.list("copy").iter().map(|node| {
            let copy = node.table(&["from", "to", "size"])?;
            let mut value = |key| self.value(copy.require(key)?);
            Ok(Copy { from: value("from")?, to: value("to")?, size: value("size")? })
        });
        let (copies, fields) = (copies.collect::<Read<_>>()?, self.fields(table.get("set"))?);
        let entries = table.read("set", Node::entries)?.unwrap_or_default();
        for (Field { address, data, .. }, (key, _)) in fields.iter().zip(entries) {
            if let Some(problem) = address.constant().and_then(|it| self.overrun(it, data.size())) {
                return Err(key.mistake(format!("this {problem}")));
            }
        }
        Ok(Changes { copies, fields })
    }
}

pub fn hexadecimal(node: &Node) -> Read<Vec<u8>> {
    let digits = node.text()?.chars().filter(|it| !it.is_whitespace() && *it != ':');
    let digits: Option<Vec<_>> = digits.map(|digit| digit.to_digit(16)).collect();
    let digits = digits.filter(|digits| digits.len() % 2 == 0);
    let problem = "this must be pairs of hexadecimal digits, such as \"08 00 45\"";
    let digits = digits.ok_or_else(|| node.mistake(problem))?;
    Ok(digits.chunks(2).map(|pair| (pair[0] << 4 | pair[1]) as u8).collect())
}
