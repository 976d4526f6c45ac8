//! The directives that emit data and padding.

use std::str::FromStr;

use super::cursor::{Cursor, is_name_character};
use super::error::{Result, fail, quote};
use super::limits;
use super::value::Meaning;
use super::{Assembler, Content};

/// The low `size` bytes of `number`, which may be written with or without a sign.
pub fn integer_bytes(number: i64, size: usize, at: usize) -> Result<Vec<u8>> {
    let bits = 8 * size;
    if bits < 64 && !matches!(number >> bits, 0 | -1) {
        return fail(at, format!("{number} does not fit in {bits} bits: use a wider directive"));
    }
    Ok(number.to_be_bytes()[8 - size..].to_vec())
}

impl Assembler {
    pub(super) fn integers(&mut self, cursor: &mut Cursor, size: usize) -> Result<()> {
        self.data(cursor, |assembler, cursor| {
            let expression = assembler.expression(cursor)?;
            assembler.emit(Content::Integer(expression, size))
        })
    }

    pub(super) fn floats<F: FromStr, const SIZE: usize>(
        &mut self,
        cursor: &mut Cursor,
        bytes: fn(F) -> [u8; SIZE],
    ) -> Result<()> {
        self.data(cursor, |assembler, cursor| {
            // GNU as lets a letter after a zero announce the number.
            ["0d", "0D", "0f", "0F", "0r", "0R"].iter().any(|prefix| cursor.eat(prefix));
            let at = cursor.at();
            let text = cursor.take_while(|next| is_name_character(next) || "+-".contains(next));
            let Ok(number) = text.parse() else {
                return fail(at, format!("expected a number like 1.5e3, found {}", quote(text)));
            };
            assembler.sections.repeat(&bytes(number), 1)
        })
    }

    pub(super) fn strings(&mut self, cursor: &mut Cursor, terminator: &[u8]) -> Result<()> {
        self.data(cursor, |assembler, cursor| {
            let mut bytes = cursor.string()?;
            while cursor.rest().starts_with('"') {
                bytes.extend(cursor.string()?);
            }
            bytes.extend(terminator);
            assembler.sections.repeat(&bytes, 1)
        })
    }

    pub(super) fn leb128(&mut self, cursor: &mut Cursor, signed: bool) -> Result<()> {
        self.data(cursor, |assembler, cursor| {
            let number = assembler.constant(cursor)?;
            let mut rest = if signed { i128::from(number) } else { (number as u64).into() };
            let last = if signed { -64..64 } else { 0..128 };
            while !last.contains(&rest) {
                assembler.sections.repeat(&[rest as u8 | 0x80], 1)?;
                rest >>= 7;
            }
            assembler.sections.repeat(&[rest as u8 & 0x7f], 1)
        })
    }

    /// Reads a list of items. Debugging information is passed over, as it refers to symbols that
    /// only `.loc` defines.
    fn data(
        &mut self,
        cursor: &mut Cursor,
        item: impl Fn(&mut Self, &mut Cursor) -> Result<()>,
    ) -> Result<()> {
        if !self.sections.flags().loaded {
            cursor.take_rest();
        }
        cursor.list(|cursor| item(self, cursor))
    }

    /// The next argument of a directive, unless it is left out or empty.
    pub(super) fn optional<T>(
        &mut self,
        cursor: &mut Cursor,
        read: fn(&mut Self, &mut Cursor) -> Result<T>,
    ) -> Result<Option<T>> {
        let present = cursor.eat(",") && !cursor.is_done() && !cursor.rest().starts_with(',');
        present.then(|| read(self, cursor)).transpose()
    }

    fn fill_byte(&mut self, cursor: &mut Cursor) -> Result<u8> {
        let at = cursor.at();
        match self.constant(cursor)? {
            byte @ -128..=255 => Ok(byte as u8),
            other => fail(at, format!("{other} is no byte: fill with wider values by `.fill`")),
        }
    }

    pub(super) fn space(&mut self, cursor: &mut Cursor) -> Result<()> {
        let count = self.count(cursor)?;
        let fill = self.optional(cursor, Self::fill_byte)?;
        self.sections.repeat(&[fill.unwrap_or(0)], count)
    }

    pub(super) fn fill(&mut self, cursor: &mut Cursor) -> Result<()> {
        let count = self.count(cursor)?;
        let at = cursor.at();
        let size @ 0..=8 = self.optional(cursor, Self::count)?.unwrap_or(1) as usize else {
            return fail(at, "the size of an item must be from 0 to 8");
        };
        // GNU as takes at most four bytes from the value, and puts zeros after them.
        let value = self.optional(cursor, Self::constant)?.unwrap_or(0) as u32;
        let mut item = value.to_be_bytes()[4 - size.min(4)..].to_vec();
        item.resize(size, 0);
        self.sections.repeat(&item, count)
    }

    /// An alignment that is written in bytes.
    pub(super) fn alignment(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let (at, bytes) = (cursor.at(), self.count(cursor)?.max(1));
        if !bytes.is_power_of_two() || bytes > limits::ALIGNMENT {
            let most = limits::ALIGNMENT;
            return fail(at, format!("an alignment must be a power of two, up to {most}"));
        }
        Ok(bytes)
    }

    /// An alignment that is written as a power of two.
    pub(super) fn exponent(&mut self, cursor: &mut Cursor) -> Result<u64> {
        let (at, exponent, most) = (cursor.at(), self.count(cursor)?, limits::ALIGNMENT.ilog2());
        if exponent > most.into() {
            let message = format!("this is a power of two, up to {most}: `.balign` takes bytes");
            return fail(at, message);
        }
        Ok(1 << exponent)
    }

    pub(super) fn align(
        &mut self,
        cursor: &mut Cursor,
        read_alignment: fn(&mut Self, &mut Cursor) -> Result<u64>,
    ) -> Result<()> {
        let alignment = read_alignment(self, cursor)?;
        let fill = self.optional(cursor, Self::fill_byte)?;
        let most = self.optional(cursor, Self::count)?.filter(|&most| most > 0);
        self.sections.align(alignment, fill, most.unwrap_or(u64::MAX))
    }

    pub(super) fn org(&mut self, cursor: &mut Cursor) -> Result<()> {
        let (at, here, target) = (cursor.at(), self.sections.here(), self.value(cursor)?);
        if ![Meaning::Number, here.meaning].contains(&target.meaning) {
            return fail(at, "expected an offset in this section");
        }
        if target.number < here.number {
            let size = here.number;
            return fail(at, format!("this would move back: the section has {size} bytes already"));
        }
        let fill = self.optional(cursor, Self::fill_byte)?;
        self.sections.repeat(&[fill.unwrap_or(0)], target.number.abs_diff(here.number))
    }
}
