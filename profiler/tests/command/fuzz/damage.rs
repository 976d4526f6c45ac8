//! Small changes to sound files, most of which get past the first checks.

use object::{Object, ObjectSection};

use super::Random;

/// Where a file's header and sections begin and end. Tables lie in the gaps.
fn borders(file: &[u8]) -> Vec<usize> {
    let mut borders = vec![0, 64, file.len()];
    if let Ok(parsed) = object::File::parse(file) {
        let sections = parsed.sections().filter_map(|section| section.file_range());
        borders.extend(sections.flat_map(|(at, size)| [at, at + size].map(|it| it as usize)));
    }
    borders.retain(|&border| border <= file.len());
    borders.sort();
    borders.dedup();
    borders
}

/// Changes a few fields of a binary file. Small sections get their share, and padding gets little.
pub fn binary(random: &mut Random, sound: &[u8]) -> Vec<u8> {
    let (mut file, borders) = (sound.to_vec(), borders(sound));
    let is_big_endian = object::File::parse(sound).map(|it| !it.is_little_endian());
    let is_big_endian = is_big_endian.unwrap_or(random.one_in(2));
    for _ in 0..random.pick(&[1, 1, 2, 3, 5, 9]) {
        let width = random.pick(&[1, 1, 2, 4, 4, 4, 8, 8]);
        let [to, from] = [(); 2].map(|()| {
            let place = |random: &mut Random| {
                let part = random.below(borders.len() - 1);
                let (start, end) = match random.one_in(2) {
                    true => (borders[part], borders[part + 1]),
                    false => (0, sound.len()),
                };
                ((start + random.below(end - start)) / width * width).min(sound.len() - width)
            };
            let is_used = |at: &usize| sound[at & !15..].iter().take(16).any(|&byte| byte != 0);
            std::iter::repeat_with(|| place(random)).take(50).find(is_used).unwrap_or(0)
        });
        let read = |at: usize| {
            let (bytes, append) =
                (sound[at..][..width].iter(), |it, &byte| it << 8 | u64::from(byte));
            if is_big_endian { bytes.fold(0, append) } else { bytes.rev().fold(0, append) }
        };
        let value: u64 = match random.below(8) {
            0 => read(from),
            1 => read(to) ^ 1 << random.below(8 * width),
            2 => read(to).wrapping_add_signed(random.pick(&[-8, -4, -1, 1, 2, 4, 8])),
            _ => random.awkward(),
        };
        let field = &mut file[to..][..width];
        field.copy_from_slice(&value.to_le_bytes()[..width]);
        if is_big_endian {
            field.reverse();
        }
    }
    if random.one_in(50) {
        file.truncate(random.below(sound.len()));
    }
    file
}

const SPLINTERS: &[&str] = &[
    "",
    "",
    " ",
    "\n",
    "\r",
    "\t",
    "\0",
    "\u{1b}",
    "é",
    "\u{202e}",
    "日本",
    "\\",
    "\"",
    "'",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ".",
    ":",
    "=",
    "-",
    "+",
    "*",
    "/",
    "%",
    "<<",
    ">>",
    "#",
    "0x",
    "1e999",
    "nan",
    "true",
    "99999999999999999999",
];

/// A number as people write them.
pub fn numeral(random: &mut Random) -> String {
    match (random.below(4), random.awkward()) {
        (0, number) => format!("{number:#x}"),
        (_, number) => (number as i64).to_string(),
    }
}

/// Changes a few numbers, words or lines of a text.
pub fn text(random: &mut Random, sound: &str) -> String {
    let is_in_word = |it: u8| it.is_ascii_alphanumeric() || it == b'_' || !it.is_ascii();
    let pieces = sound.as_bytes().chunk_by(|&a, &b| is_in_word(a) && is_in_word(b));
    let pieces = Vec::from_iter(pieces.map(|piece| str::from_utf8(piece).unwrap()));
    let those = |test: fn(char) -> bool| {
        Vec::from_iter((0..pieces.len()).filter(|&index| pieces[index].starts_with(test)))
    };
    let (numbers, words) = (those(char::is_numeric), those(char::is_alphabetic));
    let mut changed = Vec::from_iter(pieces.iter().map(|piece| piece.to_string()));
    for _ in 0..random.pick(&[1, 1, 2, 3]) {
        let anywhere = random.below(pieces.len());
        match random.below(10) {
            0..6 if !numbers.is_empty() => {
                let index = random.pick(&numbers);
                let unit = pieces[index].trim_start_matches(char::is_numeric);
                changed[index] = numeral(random) + if unit.starts_with('x') { "" } else { unit };
            }
            6 => changed[random.pick(&words)] = pieces[random.pick(&words)].into(),
            7 => changed[anywhere] = random.pick(SPLINTERS).into(),
            8 => {
                changed[anywhere] += &random.pick(SPLINTERS).repeat(random.pick(&[1, 1, 1, 20_000]))
            }
            _ => {
                let end = (anywhere..pieces.len()).find(|&index| pieces[index] == "\n");
                let lines = Vec::from_iter(sound.lines());
                changed[end.unwrap_or(anywhere)] += &format!("{}\n", random.pick(&lines));
            }
        }
    }
    changed.concat()
}
