//! Lays out the bytes of a Mach-O file, after `mach-o/loader.h`, `nlist.h` and `fat.h`.

use porbeagle::Arch;

pub const PAGE: u64 = 0x1000;

/// Writes numbers in a processor's byte order.
#[derive(Clone)]
pub struct Bytes {
    pub arch: Arch,
    pub bytes: Vec<u8>,
}

impl Bytes {
    pub fn new(arch: Arch) -> Self {
        Self { arch, bytes: Vec::new() }
    }

    pub fn number(&mut self, value: u64, size: usize) -> &mut Self {
        match self.arch {
            Arch::Ppc | Arch::Ppc64 => self.raw(&value.to_be_bytes()[8 - size..]),
            _ => self.raw(&value.to_le_bytes()[..size]),
        }
    }

    pub fn words(&mut self, values: &[u64]) -> &mut Self {
        values.iter().fold(self, |to, &value| to.number(value, 4))
    }

    pub fn pointers(&mut self, values: &[u64]) -> &mut Self {
        let size = pointer_size(self.arch);
        values.iter().fold(self, |to, &value| to.number(value, size))
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend(bytes);
        self
    }

    pub fn text(&mut self, text: &str) -> &mut Self {
        self.raw(text.as_bytes()).raw(&[0])
    }

    pub fn leb128(&mut self, value: u64) -> &mut Self {
        // Stopping at six bits keeps it positive if it is read as signed.
        match value {
            ..0x40 => self.raw(&[value as u8]),
            _ => self.raw(&[value as u8 | 0x80]).leb128(value >> 7),
        }
    }

    fn name(&mut self, name: &str) -> &mut Self {
        self.raw(format!("{name:\0<16}").as_bytes())
    }

    fn pad_to(&mut self, multiple: u64) -> &mut Self {
        self.bytes.resize(self.end().next_multiple_of(multiple) as usize, 0);
        self
    }

    pub fn end(&self) -> u64 {
        self.bytes.len() as u64
    }
}

pub fn pointer_size(arch: Arch) -> usize {
    if arch.is_64_bit() { 8 } else { 4 }
}

#[derive(Clone, Default)]
pub struct Section {
    pub segment: &'static str,
    pub name: &'static str,
    pub address: u64,
    pub bytes: Vec<u8>,
    pub flags: u64,
    pub first_indirect: u64,
    pub stub_size: u64,
}

/// An entry of the symbol table: its name, `n_type`, `n_sect`, `n_desc` and value.
#[derive(Clone)]
pub struct Entry(pub String, pub u8, pub u8, pub u16, pub u64);

pub struct Container {
    pub arch: Arch,
    pub subtype: u64,
    pub file_type: u64,
    pub flags: u64,
    /// Those of one segment are together. In an image, the header takes the page before the first.
    pub sections: Vec<Section>,
    pub symbols: Vec<Entry>,
    pub indirect: Vec<u64>,
    /// External and local, as pairs of words.
    pub relocations: [Vec<u64>; 2],
    /// The opcodes for rebasing and for binding, if they are used.
    pub compressed: Option<[Vec<u8>; 2]>,
    /// The number and body of each further load command.
    pub commands: Vec<(u64, Bytes)>,
}

pub const OBJECT: u64 = 1;
pub const EXECUTE: u64 = 2;
pub const DYLIB: u64 = 6;
pub const BUNDLE: u64 = 8;
pub const DSYM: u64 = 10;

impl Container {
    pub fn new(arch: Arch, file_type: u64) -> Self {
        let subtype = if matches!(arch, Arch::I386 | Arch::X86_64) { 3 } else { 0 };
        let (sections, symbols, indirect, relocations, commands) = Default::default();
        Self {
            arch,
            subtype,
            file_type,
            flags: 0,
            sections,
            symbols,
            indirect,
            relocations,
            compressed: None,
            commands,
        }
    }

    /// `place` is its address, size, offset in the file and size there.
    fn segment(&self, name: &str, place: [u64; 4], sections: &[Section]) -> (u64, Bytes) {
        let protection = match name {
            "__PAGEZERO" => 0,
            "__TEXT" => 5,
            "__LINKEDIT" => 1,
            "__IMPORT" => 7,
            _ => 3,
        };
        let mut body = Bytes::new(self.arch);
        body.name(name).pointers(&place).words(&[7, protection, sections.len() as u64, 0]);
        for it in sections {
            let offset = place[2] + it.address - place[0];
            body.name(it.name).name(it.segment).pointers(&[it.address, it.bytes.len() as u64]);
            body.words(&[offset, 2, 0, 0, it.flags, it.first_indirect, it.stub_size]);
            if self.arch.is_64_bit() {
                body.words(&[0]);
            }
        }
        (if self.arch.is_64_bit() { 0x19 } else { 1 }, body)
    }

    /// Appends the tables of `__LINKEDIT`, and gives the commands that describe them.
    fn tables(&self, file: &mut Bytes) -> Vec<(u64, Bytes)> {
        let command = |number, words: &[u64]| (number, Bytes::new(self.arch).words(words).clone());
        let mut commands = Vec::new();
        if let Some([rebase, bind]) = &self.compressed {
            let (start, sizes) = (file.end(), [rebase.len() as u64, bind.len() as u64]);
            file.raw(rebase).raw(bind).pad_to(8);
            let places = [start, sizes[0], start + sizes[0], sizes[1], 0, 0, 0, 0, 0, 0];
            commands.push(command(0x8000_0022, &places));
        }
        let (mut strings, symbols) = (Bytes::new(self.arch).text("").clone(), file.end());
        for Entry(name, kind, section, description, value) in &self.symbols {
            file.words(&[strings.end()]).raw(&[*kind, *section]).number((*description).into(), 2);
            file.pointers(&[*value]);
            strings.text(name);
        }
        let mut places = vec![0; 12];
        let [external, local] = &self.relocations;
        for (table, words_each) in [(&self.indirect, 1), (external, 2), (local, 2)] {
            places.extend([file.end(), table.len() as u64 / words_each]);
            file.words(table);
        }
        commands.push(command(2, &[symbols, self.symbols.len() as u64, file.end(), strings.end()]));
        commands.push(command(0xb, &places));
        file.raw(&strings.bytes);
        commands
    }

    pub fn bytes(&self) -> Vec<u8> {
        let is_image = ![OBJECT, DSYM].contains(&self.file_type);
        let (mut file, mut commands) = (Bytes::new(self.arch), Vec::new());
        file.bytes.resize(PAGE as usize, 0);
        if self.file_type == EXECUTE {
            commands.push(self.segment(
                "__PAGEZERO",
                [0, self.sections[0].address - PAGE, 0, 0],
                &[],
            ));
        }
        let mut end = 0;
        for (index, sections) in self.sections.chunk_by(|a, b| a.segment == b.segment).enumerate() {
            let header = if is_image && index == 0 { PAGE } else { 0 };
            let (start, offset) = (sections[0].address - header, file.end() - header);
            for it in sections {
                file.bytes.resize((offset + it.address - start) as usize, 0);
                file.raw(&it.bytes);
            }
            let size = file.pad_to(PAGE).end() - offset;
            commands.push(self.segment(sections[0].segment, [start, size, offset, size], sections));
            end = start + size;
        }
        let offset = file.end();
        let tables = self.tables(&mut file);
        let size = file.end() - offset;
        commands.push(self.segment("__LINKEDIT", [end, size, offset, size], &[]));
        commands.extend(tables.into_iter().chain(self.commands.clone()));

        let mut list = Bytes::new(self.arch);
        for (number, body) in &mut commands {
            list.words(&[*number, body.pad_to(8).end() + 8]).raw(&body.bytes);
        }
        let (mut header, is_wide) = (Bytes::new(self.arch), u64::from(self.arch.is_64_bit()));
        let family = if matches!(self.arch, Arch::Ppc | Arch::Ppc64) { 18 } else { 7 };
        header.words(&[
            0xfeed_face + is_wide,
            is_wide << 24 | family,
            self.subtype,
            self.file_type,
        ]);
        header.words(&[commands.len() as u64, list.end(), self.flags]).pad_to(4 << is_wide);
        header.raw(&list.bytes);
        assert!(header.end() <= PAGE, "the load commands overflow their page");
        file.bytes[..header.bytes.len()].copy_from_slice(&header.bytes);
        file.bytes
    }
}

/// Joins thin files, as `lipo -create` does.
pub fn universal(slices: &[Vec<u8>]) -> Vec<u8> {
    let (mut file, mut offset) = (Bytes::new(Arch::Ppc), PAGE);
    file.words(&[0xcafe_babe, slices.len() as u64]);
    for slice in slices {
        let number = if slice[0] == 0xfe { u32::from_be_bytes } else { u32::from_le_bytes };
        let [kind, subtype] = [1, 2].map(|at| number(slice.as_chunks().0[at]).into());
        file.words(&[kind, subtype, offset, slice.len() as u64, 12]);
        offset += (slice.len() as u64).next_multiple_of(PAGE);
    }
    slices.iter().fold(&mut file, |file, slice| file.pad_to(PAGE).raw(slice));
    file.bytes
}

/// A static library with one member.
pub fn archive(name: &str, member: &[u8]) -> Vec<u8> {
    let header =
        format!("!<arch>\n{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{2:<10}`\n", 0, 644, member.len());
    [header.as_bytes(), member, b"\n"].concat()
}
