//! Says what a file is when it is not one that can be run.

use std::path::Path;

/// The fix for most files that cannot be run.
pub const REBUILD: &str = "build it with `powerpc-linux-gnu-gcc -static`, or `gcc -static` for x86";

/// The fix for what only needs linking.
pub const LINK: &str = "link it into a program with its compiler's -static option";

/// Only PowerPC source runs as it is.
pub const BUILD_X86_SOURCE: &str =
    "build x86 assembly with `gcc -nostdlib -static` (add -m32 for i386), and run the result";

/// Whether assembly source names a register that only x86 has.
pub fn looks_like_x86(source: &str) -> bool {
    const REGISTERS: [&str; 17] = [
        "eax", "ebx", "ecx", "edx", "esi", "edi", "esp", "ebp", "rax", "rbx", "rcx", "rdx", "rsi",
        "rdi", "rsp", "rbp", "xmm0",
    ];
    let code = source.lines().filter_map(|line| line.split('#').next());
    let mut words = code.flat_map(|line| line.split(|it: char| !it.is_alphanumeric() && it != '_'));
    words.any(|word| REGISTERS.iter().any(|register| register.eq_ignore_ascii_case(word)))
}

/// Whether the file is ELF, or was before it was cut short.
pub fn is_elf(file: &[u8]) -> bool {
    !file.is_empty() && b"\x7fELF".starts_with(&file[..file.len().min(4)])
}

/// Whether the file is to be assembled. An executable is not, whatever it is called.
pub fn is_source(name: &str, file: &[u8]) -> bool {
    (name.ends_with(".s") || name.ends_with(".S")) && !is_elf(file)
}

/// What is wrong with a file that is neither ELF nor assembly source, and the fix.
pub fn why_not_runnable(name: &str, file: &[u8]) -> String {
    let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
    let is_c = ["c", "cc", "cpp", "cxx"].iter().any(|known| extension == *known);
    match file {
        [] => "is empty: build or copy it again".into(),
        [b'#', b'!', ..] => "is a script: run a static build of its interpreter, with the \
                             script as an argument"
            .into(),
        [0xfe, 0xed, 0xfa, 0xce | 0xcf, ..]
        | [0xce | 0xcf, 0xfa, 0xed, 0xfe, ..]
        | [0xca, 0xfe, 0xba, 0xbe, 0, 0, 0, ..=30, ..] => {
            format!("is a Mach-O file, and only Linux ELF programs run so far: {REBUILD}")
        }
        [b'M', b'Z', ..] if file.contains(&0) => format!("is a Windows program: {REBUILD}"),
        _ if file.starts_with(b"!<arch>\n") => format!("is a static library: {LINK}"),
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            "is compressed: unpack it, and name the program inside".into()
        }
        _ if is_c => format!("is C or C++ source: {REBUILD}, and run the result"),
        _ if !file.contains(&0) => {
            "is text, not an executable: if it is PowerPC assembly source, end its name in .s"
                .into()
        }
        _ => {
            "is not an executable: name a static PowerPC or x86 Linux program, or a .s file".into()
        }
    }
}
