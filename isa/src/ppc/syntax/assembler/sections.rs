//! Sections as they fill, and their layout in memory.

use std::collections::HashMap;
use std::mem;

use super::error::{Result, fail, quote};
use super::limits::{self, MIB};
use super::value::{Meaning, Value};

const PAGE: u64 = 4096;
const NOP: u32 = 0x6000_0000;
const BRANCH: u32 = 0x4800_0000;

/// A stretch of assembled code or data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Section {
    /// Its name, such as `.text`.
    pub name: String,
    /// Where it starts.
    pub address: u64,
    /// Its contents.
    pub bytes: Vec<u8>,
    /// At least the length of `bytes`. The rest is zero, as in `.bss`.
    pub size: u64,
    /// Whether it holds code.
    pub executable: bool,
    /// Whether the program may change it.
    pub writable: bool,
}

#[derive(Clone, Copy)]
pub struct Flags {
    /// It is part of the running program, as debugging information is not.
    pub loaded: bool,
    pub executable: bool,
    pub writable: bool,
    pub only_zeros: bool,
}

impl Flags {
    /// The flags that go with a name. GNU as does not load a section with an unknown name and no
    /// flags, but one who writes such a section means to use it.
    pub fn usual(name: &str) -> Self {
        let family = name.split('.').nth(1).unwrap_or_default();
        let executable = matches!(family, "text" | "init" | "fini");
        Self {
            loaded: !(family.starts_with("debug") || matches!(family, "note" | "comment")),
            executable,
            writable: !executable && family != "rodata",
            only_zeros: matches!(family, "bss" | "sbss"),
        }
    }
}

struct Draft {
    section: Section,
    flags: Flags,
    alignment: u64,
}

pub struct Sections {
    drafts: Vec<Draft>,
    by_name: HashMap<String, usize>,
    /// The current section and the one before it.
    pub selected: (usize, usize),
    /// Bytes so far, of contents and of reserved zeros.
    used: (u64, u64),
}

impl Sections {
    pub fn new(origin: u64) -> Self {
        let mut sections =
            Self { drafts: Vec::new(), by_name: HashMap::new(), selected: (0, 0), used: (0, 0) };
        sections.add(".text", Flags::usual(".text"));
        sections.drafts[0].section.address = origin;
        sections
    }

    fn add(&mut self, name: &str, flags: Flags) -> usize {
        let Flags { executable, writable, .. } = flags;
        let (name, bytes) = (name.to_owned(), Vec::new());
        self.by_name.insert(name.clone(), self.drafts.len());
        let section = Section { name, address: 0, bytes, size: 0, executable, writable };
        self.drafts.push(Draft { section, flags, alignment: PAGE });
        self.drafts.len() - 1
    }

    /// Makes `name` the current section. Flags count only where it first appears.
    pub fn select(&mut self, name: &str, flags: Flags) -> Result<()> {
        let index = self.by_name.get(name).copied().unwrap_or_else(|| self.add(name, flags));
        if index == limits::SECTIONS {
            return fail(0, format!("there are more than {index} sections: merge some"));
        }
        self.selected = (index, self.selected.0);
        Ok(())
    }

    fn current(&self) -> &Draft {
        &self.drafts[self.selected.0]
    }

    pub fn flags(&self) -> Flags {
        self.current().flags
    }

    pub fn here(&self) -> Value {
        let number = self.current().section.size as i64;
        Value { number, meaning: Meaning::Offset(self.selected.0) }
    }

    /// The bytes from here to the next multiple of `alignment`.
    pub fn padding(&self, alignment: u64) -> u64 {
        let section = &self.current().section;
        section.address.wrapping_add(section.size).wrapping_neg() % alignment
    }

    /// Appends `count` copies of `pattern`.
    pub fn repeat(&mut self, pattern: &[u8], count: u64) -> Result<()> {
        let Draft { section, flags, .. } = &mut self.drafts[self.selected.0];
        let size = count.saturating_mul(pattern.len() as u64);
        let (used, limit, what) = if flags.only_zeros {
            (&mut self.used.1, limits::RESERVED, "MiB of zeros is reserved: use less")
        } else {
            (&mut self.used.0, limits::CONTENTS, "MiB of code and data: put buffers in `.bss`")
        };
        *used = used.saturating_add(size);
        if *used > limit {
            return fail(0, format!("more than {} {what}", limit / MIB));
        }
        let start = section.size as usize;
        section.size += size;
        if flags.only_zeros {
            return self.require_zeros(self.selected.0, pattern);
        }
        section.bytes.resize(section.size as usize, 0);
        if pattern.iter().any(|&byte| byte != 0) {
            let copies = section.bytes[start..].chunks_exact_mut(pattern.len());
            copies.for_each(|copy| copy.copy_from_slice(pattern));
        }
        Ok(())
    }

    /// Overwrites what was appended at `place`.
    pub fn patch(&mut self, place: Value, bytes: &[u8]) -> Result<()> {
        let Meaning::Offset(index) = place.meaning else { unreachable!("places are offsets") };
        let Draft { section, flags, .. } = &mut self.drafts[index];
        if flags.only_zeros {
            return self.require_zeros(index, bytes);
        }
        section.bytes[place.number as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }

    fn require_zeros(&self, index: usize, bytes: &[u8]) -> Result<()> {
        if bytes.iter().all(|&byte| byte == 0) {
            return Ok(());
        }
        let name = quote(&self.drafts[index].section.name);
        fail(0, format!("{name} holds only zeros: put this in `.text` or `.data`"))
    }

    /// Pads to a multiple of `alignment`, unless that takes more than `most` bytes.
    pub fn align(&mut self, alignment: u64, fill: Option<u8>, most: u64) -> Result<()> {
        let padding = self.padding(alignment);
        let draft = &mut self.drafts[self.selected.0];
        draft.alignment = draft.alignment.max(alignment);
        match fill {
            _ if padding > most => Ok(()),
            None if draft.flags.executable && padding.is_multiple_of(4) => {
                // GNU as branches over more than four nops. Doing the same keeps the timing of a
                // source the same, whichever assembles it.
                let branches = u64::from(padding > 16);
                self.repeat(&(BRANCH | padding as u32).to_be_bytes(), branches)?;
                self.repeat(&NOP.to_be_bytes(), padding / 4 - branches)
            }
            _ => self.repeat(&[fill.unwrap_or(0)], padding),
        }
    }

    /// Gives each section its address, or returns `None` if they overrun the address space.
    pub fn lay_out(&mut self) -> Option<Vec<u64>> {
        let mut end = self.drafts[0].section.address;
        for (index, Draft { section, flags, alignment }) in self.drafts.iter_mut().enumerate() {
            if index > 0 && flags.loaded {
                section.address = end.checked_next_multiple_of(*alignment)?;
            }
            if flags.loaded {
                end = section.address.checked_add(section.size.max((index == 0).into()))?;
            }
        }
        Some(self.drafts.iter().map(|draft| draft.section.address).collect())
    }

    pub fn is_loaded(&self, index: usize) -> bool {
        self.drafts[index].flags.loaded
    }

    /// `.text`, and every other section that the program needs.
    pub fn finish(&mut self) -> Vec<Section> {
        let needed = |draft: &Draft| {
            draft.section.name == ".text" || draft.flags.loaded && draft.section.size > 0
        };
        mem::take(&mut self.drafts).into_iter().filter(needed).map(|draft| draft.section).collect()
    }
}
