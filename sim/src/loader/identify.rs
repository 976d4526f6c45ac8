//! Says what a file is when it is not one that can be run.

use std::path::Path;

use super::macho;

/// The fix for most files that cannot be run.
pub const REBUILD: &str = "build it with `powerpc-linux-gnu-gcc -O2 -g`, or `gcc -O2 -g` for x86";

/// The fix for what only needs linking.
pub const LINK: &str = "link it into a program with its compiler";

/// The fix for code that has no `main`.
pub const REPLAY: &str =
    "call its functions with `porbeagle replay` (`porbeagle replay --init FILE` writes a script)";

/// What is wrong with a program or a shared library where an object is wanted.
pub const ALREADY_LINKED: &str = "is already linked: name an object file (`-c`), a Linux module \
                                  or a kext, or give a program to `porbeagle run`";

/// The same for an archive.
pub const EXTRACT_A_MEMBER: &str = "is a static library: take an object out with `ar x`, or join \
                                    several into one with `ld -r`";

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
    (name.ends_with(".s") || name.ends_with(".S")) && !is_elf(file) && !macho::is_macho(file)
}

/// What is wrong with a file that is neither an executable nor assembly source, and the fix.
pub fn why_not_runnable(name: &str, file: &[u8]) -> String {
    let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
    let is_c = ["c", "cc", "cpp", "cxx"].iter().any(|known| extension == *known);
    match file {
        [] => "is empty: build or copy it again".into(),
        [b'#', b'!', ..] => "is a script: run its interpreter, with the \
                             script as an argument"
            .into(),
        _ if macho::is_macho(file) && macho::is_object(file) => {
            format!("is a Mach-O object file or a kext: {REPLAY}")
        }
        _ if name.contains(".ko.") && unpacker(file).is_some() => {
            format!("is a compressed kernel module: unpack it, and {REPLAY}")
        }
        [b'M', b'Z', ..] if file.contains(&0) => format!("is a Windows program: {REBUILD}"),
        _ if file.starts_with(b"!<arch>\n") => format!("is a static library: {LINK}"),
        [0x1f, 0x8b, ..] | [b'P', b'K', 3, 4, ..] | [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            "is compressed: unpack it, and name the program inside".into()
        }
        _ if is_c => format!("is C or C++ source: {REBUILD}, and run the result"),
        _ if extension == "toml" => {
            "is not an executable: if it is a driver's script, use `porbeagle replay`".into()
        }
        _ if !file.contains(&0) => {
            "is text, not an executable: if it is PowerPC assembly source, end its name in .s"
                .into()
        }
        _ => "is not an executable: name a Linux or Mac OS X program, or a .s file".into(),
    }
}

/// The command that undoes each way in which Linux compresses its modules.
fn unpacker(file: &[u8]) -> Option<&'static str> {
    match file {
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Some("xz -dk"),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => Some("zstd -d"),
        [0x1f, 0x8b, ..] => Some("gzip -dk"),
        _ => None,
    }
}

/// What is wrong with a file that is neither ELF nor Mach-O where an object is wanted, and the fix.
pub fn why_not_an_object(name: &str, file: &[u8]) -> String {
    let extension = Path::new(name).extension().unwrap_or_default().to_ascii_lowercase();
    match unpacker(file) {
        Some(command) => format!("is compressed: unpack it with `{command}`, and name the result"),
        _ if file.is_empty() => "is empty: build or copy it again".into(),
        _ if file.starts_with(b"!<arch>\n") => EXTRACT_A_MEMBER.into(),
        _ if ["c", "cc", "cpp", "cxx", "s"].iter().any(|known| extension == *known) => {
            "is source code: compile it with `-c -g`, and name the object file".into()
        }
        _ => "is not an object file: name an ELF or Mach-O object, a Linux module or a kext".into(),
    }
}
