//! The assembler and the disassembler against GNU binutils.

use std::fs;
use std::process::Command;

use porbeagle_isa::ppc::{Feature, Instruction, disassemble};
use tempfile::TempDir;

use crate::{ORIGIN, TOUR, assembled, sample_words};

const G4_AND_G5: &str = "-m7450 -mppc64bridge -many -mregnames";

/// A scratch folder in which to run the cross tools.
struct Workshop(TempDir);

impl Workshop {
    fn with_file(name: &str, contents: impl AsRef<[u8]>) -> Self {
        let folder = TempDir::new().unwrap();
        fs::write(folder.path().join(name), contents).unwrap();
        Self(folder)
    }

    fn run(&self, command: &str) -> String {
        let mut words = command.split_whitespace();
        let tool = format!("powerpc-linux-gnu-{}", words.next().unwrap());
        let output = Command::new(tool).args(words).current_dir(self.0.path()).output().unwrap();
        assert!(output.status.success(), "{command}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }
}

/// Links `source` at our addresses, and compares each section's bytes and each label's address.
fn assert_same_as_gnu(source: &str, options: &str) {
    let ours = assembled(source);
    let workshop = Workshop::with_file("in.s", source);
    let places: String = (ours.sections.iter())
        .map(|section| format!("{0} {1:#x} : {{ *({0}) }}\n", section.name, section.address))
        .collect();
    let script = format!("SECTIONS {{ {places} /DISCARD/ : {{ *(.eh_frame) }} }}");
    fs::write(workshop.0.path().join("script"), script).unwrap();
    workshop.run(&format!("as {options} in.s -o in.o"));
    workshop.run("ld -T script in.o -o linked");

    for section in &ours.sections {
        workshop.run(&format!("objcopy -O binary -j {} linked bytes", section.name));
        let theirs = fs::read(workshop.0.path().join("bytes")).unwrap();
        let differences = (section.address..).zip(section.bytes.iter().zip(&theirs));
        if let Some((address, _)) = differences.into_iter().find(|(_, (a, b))| a != b) {
            let line = ours.lines.iter().find(|line| line.0 == address & !3);
            let text = line.and_then(|line| source.lines().nth(line.1 as usize - 1));
            panic!("{} differs at {address:#x}: {text:?}", section.name);
        }
        assert_eq!(section.bytes.len(), theirs.len(), "the size of {}", section.name);
    }
    let theirs = workshop.run("nm linked");
    for symbol in &ours.symbols {
        let line = theirs.lines().find(|line| line.ends_with(&format!(" {}", symbol.name)));
        assert!(line.unwrap().starts_with(&format!("{:08x}", symbol.address)), "{symbol:?}");
    }
}

#[test]
#[ignore = "needs GNU binutils for PowerPC"]
fn directives_and_expressions_match() {
    assert_same_as_gnu(TOUR, G4_AND_G5);
}

#[test]
#[ignore = "needs GCC and GNU binutils for PowerPC"]
fn compiler_output_matches() {
    let workshop = Workshop::with_file("in.c", include_str!("compiled.c"));
    for options in ["-O0 -fno-pie", "-O2 -g -fno-pie", "-O3 -fPIE -ffunction-sections"] {
        let common = "-S -mcpu=7450 -fno-merge-constants in.c -o -";
        assert_same_as_gnu(&workshop.run(&format!("gcc {options} {common}")), "-many");
    }
}

/// Every line that a pattern stands for, where `{a|b}` is a choice.
fn expand(pattern: &str) -> Vec<String> {
    let Some((before, rest)) = pattern.split_once('{') else { return vec![pattern.into()] };
    let (choices, after) = rest.split_once('}').unwrap();
    choices.split('|').flat_map(|choice| expand(&format!("{before}{choice}{after}"))).collect()
}

#[test]
#[ignore = "needs GNU binutils for PowerPC"]
fn every_simplified_mnemonic_matches() {
    let patterns = "
        {li|lis} 3,{-32768|32767}
        la 3,-8(4)
        {subi|subis|subic|subic.} 3,4,{-32767|1|32768}
        {sub|subc}{|o}{|.} 3,4,5
        cmp{|l}{w|d}{|i} {|cr6,}3,4
        cmp{|l}{|i} 6,{|0,|1,}3,4
        {trap|nop|xnop|lwsync|ptesync|hwsync|sync}
        t{w|d}{lt|le|eq|ge|gt|nl|ne|ng|llt|lle|lge|lgt|lnl|lng|u}{|i} 3,4
        {mr|mr.|not|not.|vmr|vnot|crmove|crnot} 3,4
        {crset|crclr|mtcr|mftb|mftbl|mftbu|mttbl|mttbu|mfpvr} 3
        mfcr 3,{1|128}
        m{f|t}{xer|lr|ctr|dsisr|dar|dec|sdr1|srr0|srr1|vrsave|asr|ear} 3
        m{f|t}sprg{0|1|2|3} 3
        mf{sprg|ibatu|ibatl|dbatu|dbatl} 5,{0|3}
        mt{sprg|ibatu|ibatl|dbatu|dbatl} {0|3},5
        {rotl|rotr|sl|sr|clrl|clrr}wi{|.} 3,4,{0|1|13|31}
        {rotl|rotr|sl|sr|clrl|clrr}di{|.} 3,4,{0|1|13|32|63}
        rotl{w|d}{|.} 3,4,5
        {extl|extr|insl|insr}wi{|.} 3,4,{1,0|1,31|5,9|31,1}
        {extl|insl|insr}wi 3,4,32,0
        {extl|extr|insr}di{|.} 3,4,{1,0|1,63|5,40|63,1}
        clrlsl{w|d}i{|.} 3,4,{0,0|16,2|31,31}
        {rlwinm|rlwimi|rlwnm}{|.} 3,4,5,{1|0x80000000|0xff00|0xf000000f|0xffffffff|~3}
        b{lr|ctr}{|l} {|1}
        b{lt|le|eq|ge|gt|nl|ne|ng|so|ns|un|nu}{|l}{|+|-} {|cr5,}{.-8|.+8}
        b{lt|le|eq|ge|gt|nl|ne|ng|so|ns|un|nu}{a|la}{|+|-} {|cr5,}{-8|8}
        b{lt|le|eq|ge|gt|nl|ne|ng|so|ns|un|nu}{lr|ctr}{|l}{|+|-} {|cr5|cr5,1}
        b{t|f|dnzt|dnzf|dzt|dzf}{|l}{|+|-} 4*cr3+gt,{.-8|.+8}
        b{t|f|dnzt|dnzf|dzt|dzf}{a|la}{|+|-} 13,8
        b{t|f|dnzt|dnzf|dzt|dzf}lr{|l}{|+|-} 13
        b{t|f}ctr{|l}{|+|-} 13
        b{dnz|dz}{|l}{|+|-} {.-8|.+8}
        b{dnz|dz}{a|la}{|+|-} 8
        b{dnz|dz}lr{|l}{|+|-}";
    assert_same_as_gnu(
        &patterns.lines().flat_map(expand).collect::<Vec<_>>().join("\n"),
        G4_AND_G5,
    );
}

#[test]
#[ignore = "needs GNU binutils for PowerPC"]
fn the_970_hints_are_those_of_gnu_as_for_power4() {
    let source = expand("b{eq|ne|dnz|dz}{+ .+8|- .+8|+ .-8|- .-8|lr+|lr-}").join("\n");
    let doubled = source.replace("+ ", "++ ").replace("- ", "-- ");
    let doubled = doubled.replace("r+", "r++").replace("r-", "r--");
    let workshop = Workshop::with_file("in.s", source);
    workshop.run("as -mpower4 in.s -o in.o");
    workshop.run("objcopy -O binary in.o bytes");
    let theirs = fs::read(workshop.0.path().join("bytes")).unwrap();
    assert_eq!(assembled(&doubled).sections[0].bytes, theirs);
}

/// The text of each word, from `ORIGIN` on.
fn objdump(words: &[u32], cpu: &str) -> Vec<String> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_be_bytes()).collect();
    let options = format!("-D -z -b binary -m powerpc -EB -M{cpu} --adjust-vma={ORIGIN}");
    let listing = Workshop::with_file("words", bytes).run(&format!("objdump {options} words"));
    let texts = listing.lines().filter_map(|line| line.split('\t').nth(2));
    texts.map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

#[test]
#[ignore = "needs GNU binutils for PowerPC"]
fn disassembly_matches_objdump() {
    let words: Vec<_> = sample_words(100).iter().map(|sample| sample.1).collect();
    let (g4, g5) = (objdump(&words, "7450"), objdump(&words, "power4"));
    let mut compared = 0;
    for (index, &word) in words.iter().enumerate() {
        let ours = disassemble(word, ORIGIN + 4 * index as u64);
        let instruction = Instruction::decode(word).unwrap();
        let theirs = if instruction.needs() == Some(Feature::Bits64) { &g5 } else { &g4 };
        let theirs = &theirs[index];
        let agrees = match instruction.row().mnemonic {
            // objdump refuses invalid forms, which hardware runs.
            _ if theirs.starts_with(".long") => continue,
            // It shows BI by name where we show the number, and the 970's hints as the G4's.
            _ if ours.starts_with("bc") && !ours.starts_with("bctr") => continue,
            _ if ours.contains("++") || ours.contains("--") => continue,
            // It shows a hint on every branch, even one that is only the default.
            "bc" | "bclr" | "bcctr" if word & 1 << 21 == 0 => {
                ours == theirs
                    .replacen("- ", " ", 1)
                    .replacen("+ ", " ", 1)
                    .trim_end_matches(['+', '-'])
            }
            // It drops the 970's touch hint.
            "dcbt" | "dcbtst" => ours.starts_with(theirs),
            _ => ours == *theirs,
        };
        assert!(agrees, "{word:08x} is `{ours}`, but objdump says `{theirs}`");
        compared += 1;
    }
    assert!(compared > words.len() * 9 / 10, "only {compared} of {} words", words.len());
}
