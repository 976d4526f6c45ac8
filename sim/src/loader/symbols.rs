//! Decides which labels are functions, what each is called and where it ends.

use std::ops::Range;

use porbeagle_isa::flow::{BranchKind, Flow};
use porbeagle_isa::ppc::Instruction;
use rangemap::RangeSet;
use rustc_hash::FxHashSet;

use super::{Image, Symbol, x86};

/// The symbol of an indirect function, such as glibc's `strlen`, is on the code that picks a version
/// for the processor at start-up. This is what GCC adds to the names of such code.
pub const RESOLVER: &str = ".resolver";

/// A name for a place in code.
#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub name: &'a str,
    /// What follows the name, for code that only stands in for the function of that name.
    pub suffix: &'static str,
    pub address: u64,
    /// Zero if it was not given.
    pub size: u64,
    pub section_end: u64,
    /// Whether it was declared to be a function.
    pub is_function: bool,
    /// Whether it is global or weak.
    pub is_global: bool,
    pub is_weak: bool,
}

impl<'a> Label<'a> {
    fn declared_end(&self) -> Option<u64> {
        (self.size > 0).then(|| self.address.saturating_add(self.size).min(self.section_end))
    }

    /// Of the names for one address, the lowest is the one that a user would have written. C
    /// libraries make their old-fashioned names weak, as `bcmp` is for `memcmp`. A linker may make
    /// the plain name of a function local, but a local label with no type is only a place in one.
    pub fn obscurity(&self) -> impl Ord + use<'a> {
        let underscores = self.name.bytes().take_while(|&byte| byte == b'_').count();
        let kind = (!self.is_function, !self.is_function && !self.is_global);
        (kind, underscores, !self.is_global, self.is_weak, self.name.len(), self.name)
    }
}

/// The functions, sorted and not overlapping. A label with no type starts one only if something
/// outside may enter there, so that `loop:` does not split the function around it.
pub fn functions(mut labels: Vec<Label>, image: &Image) -> Vec<Symbol> {
    let declared = labels.iter().filter(|label| label.is_function);
    let sized: RangeSet<u64> =
        declared.filter_map(|label| Some(label.address..label.declared_end()?)).collect();
    labels.retain(|label| label.is_function || !sized.contains(&label.address));
    let entry = image.first_instruction();
    let is_public = |label: &Label| label.is_function || label.is_global || label.address == entry;
    if !labels.iter().all(is_public) {
        let called = call_targets(image, &executable(image), &labels);
        labels.retain(|label| is_public(label) || called.contains(&label.address));
    }
    labels.sort_by(|a, b| (a.address, a.obscurity()).cmp(&(b.address, b.obscurity())));

    let mut places = labels.chunk_by(|a, b| a.address == b.address).peekable();
    let (mut symbols, mut enclosing_end) = (Vec::new(), 0);
    while let Some(aliases) = places.next() {
        let Label { name, suffix, address, section_end, .. } = aliases[0];
        let declared_end = aliases.iter().filter_map(Label::declared_end).max();
        // A second entry point takes over the rest of the function that it is in.
        enclosing_end = enclosing_end.max(declared_end.unwrap_or(0));
        let end = if enclosing_end > address { enclosing_end } else { section_end };
        let end = places.peek().map_or(end, |next| end.min(next[0].address));
        symbols.push(Symbol { name: [name, suffix].concat(), address, size: end - address });
    }
    symbols
}

pub fn executable(image: &Image) -> Vec<Range<u64>> {
    let segments = image.segments.iter().filter(|segment| segment.protection.execute);
    segments.map(|segment| segment.addresses.clone()).collect()
}

/// Where the direct calls in `code` lead. A call of the next instruction only reads the program
/// counter.
pub fn call_targets(image: &Image, code: &[Range<u64>], labels: &[Label]) -> FxHashSet<u64> {
    if let Some(bits) = image.target.x86_bits() {
        return x86::call_targets(bits, image, code, labels);
    }
    let words = code.iter().flat_map(|range| {
        let (words, _) = image.contents_from(range.start).unwrap_or_default().as_chunks();
        range.clone().step_by(4).zip(words.iter().copied().map(u32::from_be_bytes))
    });
    // Every call has its lowest bit, LK, set.
    let targets = words.filter(|(_, word)| word & 1 == 1).filter_map(|(address, word)| {
        match Instruction::decode(word)?.flow(address) {
            Flow::Branch(branch) if branch.kind == BranchKind::Call => {
                branch.target.filter(|&target| target != address.wrapping_add(4))
            }
            _ => None,
        }
    });
    targets.collect()
}
