//! The source that a compiler and a linker would add: macros, stubs and start-up code.

use porbeagle::Arch;

use super::{Image, Start, container::EXECUTE};

/// `address` finds a label wherever the image is, and uses r0. `enter` and `leave` keep r31 and leave
/// room for 16 arguments. `lp` and `stp` load and store a pointer, which has `P` bytes.
const POWERPC: &str = r"
    .macro address reg, label; mflr r0; bcl 20,31,.Lhere\@; .Lhere\@: mflr \reg; mtlr r0
        addis \reg,\reg,(\label-.Lhere\@)@ha; addi \reg,\reg,(\label-.Lhere\@)@l; .endm
    .macro lp reg, place; .if P==8; ld \reg,\place; .else; lwz \reg,\place; .endif; .endm
    .macro stp reg, place; .if P==8; std \reg,\place; .else; stw \reg,\place; .endif; .endm
    .macro load reg, label; address \reg,\label; lp \reg,0(\reg); .endm
    .macro enter; mflr r0; stp r0,2*P(r1); stp r31,-P(r1)
        .if P==8; stdu r1,-256(r1); .else; stwu r1,-256(r1); .endif; .endm
    .macro leave; addi r1,r1,256; lp r0,2*P(r1); lp r31,-P(r1); mtlr r0; blr; .endm
    .macro call_through reg; mr r12,\reg; mtctr r12; bctrl; .endm";

/// The assembler is PowerPC's, so x86 code is `.byte`, and its longer numbers go through these.
const X86: &str = r"
    .macro dword value; .byte (\value)&255,(\value)>>8&255,(\value)>>16&255,(\value)>>24&255; .endm
    .macro relative label; dword \label-.Lnext\@; .Lnext\@:; .endm
    .macro call label; .byte 0xe8; relative \label; .endm
    .macro result value; .byte 0xb8; dword \value; .endm
    .macro ret; .byte 0xc3; .endm";

const COMMON: &str = r"
    .macro function name; .type \name,@function; \name: ; .endm
    .macro export name; .globl \name; function \name; .endm
    .macro initialiser name; .pushsection __mod_init_func; pointer \name; .popsection; .endm
    .macro terminator name; .pushsection __mod_term_func; pointer \name; .popsection; .endm";

/// `argc` is at the top of the stack, and `argv` follows.
const POWERPC_ARGUMENTS: &str = "
    mr r30,r1; li r0,-32; and r1,r1,r0; addi r1,r1,-256; li r0,0; stp r0,0(r1)";
const POWERPC_MAIN: &str = "
    lwz r3,0(r30); addi r4,r30,P; mulli r5,r3,P; add r5,r5,r4; addi r5,r5,P; bl main; b exit";

/// The steps of crt1.o before 10.5, which must ask the loader for the initialisers.
const POWERPC_OLD: &str = r"
    .macro look_up name; address r3,\name; addi r4,r1,128; load r12,.Lhooks+P; call_through r12
        lp r3,128(r1); .endm
    load r4,.Lhooks; li r3,59; cmpwi r4,0; beq exit
    .irp hook,mach_init_routine_pointer,_cthread_init_routine_pointer
        load r4,\hook; lp r4,0(r4); cmpwi r4,0; beq 1f; call_through r4
 1:
    .endr
    bl __keymgr_dwarf2_register_sections
    look_up .Linitialisers; call_through r3
    look_up .Lterminators; cmpwi r3,0; beq 1f; bl atexit
 1: load r4,errno_pointer; li r0,0; stw r0,0(r4)";

const X86_64_START: &str = "
    .byte 0x8b,0x3c,0x24            # mov (%rsp),%edi
    .byte 0x48,0x8d,0x74,0x24,8     # lea 8(%rsp),%rsi
    .byte 0x48,0x83,0xe4,0xf0       # and $-16,%rsp
    call main
    .byte 0x89,0xc7                 # mov %eax,%edi
    call exit";

const I386_ARGUMENTS: &str = "
    .byte 0x89,0xe5                 # mov %esp,%ebp
    .byte 0x83,0xe4,0xf0            # and $-16,%esp
    .byte 0x83,0xec,16              # sub $16,%esp";
const I386_OLD: &str = "
    .byte 0xc7,0x04,0x24; dword .Linitialisers  # movl $name,(%esp)
    .byte 0x8d,0x44,0x24,8          # lea 8(%esp),%eax
    .byte 0x89,0x44,0x24,4          # mov %eax,4(%esp)
    .byte 0xff,0x15; dword .Lhooks+4  # call *lookup
    .byte 0xff,0x54,0x24,8          # call *8(%esp)";
const I386_MAIN: &str = "
    .byte 0x8b,0x45,0               # mov (%ebp),%eax
    .byte 0x89,0x04,0x24            # mov %eax,(%esp)
    .byte 0x8d,0x45,4               # lea 4(%ebp),%eax
    .byte 0x89,0x44,0x24,4          # mov %eax,4(%esp)
    call main
    .byte 0x89,0x04,0x24            # mov %eax,(%esp)
    call exit";

const OLD_NAMES: &str = r#"
    .rodata
    .Linitialisers: .asciz "__dyld_make_delayed_module_initializer_calls"
    .Lterminators: .asciz "__dyld_mod_term_funcs""#;

impl Image {
    pub(super) fn is_powerpc(&self) -> bool {
        matches!(self.arch, Arch::Ppc | Arch::Ppc64)
    }

    /// The assembler's name for each section, in order, and Mach-O's segment, name and flags.
    pub(super) fn sections(&self) -> [(&'static str, &'static str, &'static str, u64); 12] {
        let stubs = if self.stub_size() == 32 { "__picsymbolstub1" } else { "__symbol_stub1" };
        [
            (".text", "__TEXT", "__text", 0x8000_0400),
            ("stubs", "__TEXT", stubs, 0x8000_0408),
            (".rodata", "__TEXT", "__const", 0),
            ("gap", "", "", 0),
            (".data", "__DATA", "__data", 0),
            ("__dyld", "__DATA", "__dyld", 0),
            ("lazy", "__DATA", "__la_symbol_ptr", 7),
            ("non_lazy", "__DATA", "__nl_symbol_ptr", 6),
            ("__mod_init_func", "__DATA", "__mod_init_func", 9),
            ("__mod_term_func", "__DATA", "__mod_term_func", 10),
            (".bss", "__DATA", "__bss", 0),
            ("jumps", "__IMPORT", "__jump_table", 0x0400_0008),
        ]
    }

    pub(super) fn stub_size(&self) -> u64 {
        match self.arch {
            Arch::Ppc if self.file_type == EXECUTE => 16,
            Arch::Ppc | Arch::Ppc64 => 32,
            Arch::I386 => 5,
            _ => 6,
        }
    }

    fn stub(&self, name: &str) -> String {
        let (lazy, size) = (format!(".Llazy_{name}"), self.stub_size());
        let load = if self.arch.is_64_bit() { "ldu" } else { "lwzu" };
        let code = match size {
            5 => return format!(".section jumps; {name}: .fill 5,1,0xf4\n"),
            6 => format!(".byte 0xff,0x25; relative {lazy}"),
            16 => format!("lis r11,{lazy}@ha; lwzu r12,{lazy}@l(r11); mtctr r12; bctr"),
            _ => format!(
                "mflr r0; bcl 20,31,1f; 1: mflr r11; addis r11,r11,({lazy}-1b)@ha; mtlr r0
                 {load} r12,({lazy}-1b)@l(r11); mtctr r12; bctr"
            ),
        };
        format!(".section stubs; {name}: {code}\n.section lazy; {lazy}: pointer 0\n")
    }

    fn start_up(&self) -> String {
        let (old, hooks) = match self.start {
            _ if self.file_type != EXECUTE => {
                return ".section __dyld; pointer 0; pointer 0".into();
            }
            Start::Main => return String::new(),
            Start::Panther => (true, "0,0"),
            Start::Tiger => (true, "0x8fe01000,0x8fe01008"),
            Start::Leopard => {
                (false, "0x8fe01000,0x8fe01008,.Lheader,NXArgc,NXArgv,environ,__progname")
            }
        };
        let code = match (self.arch, old) {
            (Arch::X86_64, _) => X86_64_START.into(),
            (Arch::I386, false) => [I386_ARGUMENTS, I386_MAIN].concat(),
            (Arch::I386, true) => [I386_ARGUMENTS, I386_OLD, I386_MAIN, OLD_NAMES].concat(),
            (_, false) => [POWERPC_ARGUMENTS, POWERPC_MAIN].concat(),
            (_, true) => [POWERPC_ARGUMENTS, POWERPC_OLD, POWERPC_MAIN, OLD_NAMES].concat(),
        };
        format!(
            ".text; .p2align 2; export start {code}
             .data; .p2align 3
             .irp it,NXArgc,NXArgv,environ,__progname; .globl \\it; \\it: pointer 0; .endr
             .section __dyld; .Lhooks: .irp it,{hooks}; pointer \\it; .endr"
        )
    }

    /// The source's lines keep their numbers.
    pub(super) fn whole_source(&self, header: u64) -> String {
        let pointer = match self.arch {
            Arch::Ppc => r"P=4; .macro pointer to; .long \to; .endm",
            Arch::Ppc64 => r"P=8; .macro pointer to; .quad \to; .endm",
            Arch::I386 => r"P=4; .macro pointer to; dword \to; .endm",
            _ => r"P=8; .macro pointer to; dword \to; dword (\to)>>32; .endm",
        };
        let macros = if self.is_powerpc() { POWERPC } else { X86 };
        let mut all = format!(".Lheader={header}; {pointer}{macros}{COMMON}").replace('\n', ";");
        for (name, segment, ..) in self.sections() {
            let flags = if segment == "__TEXT" { "ax" } else { "aw" };
            all += &match name.starts_with('.') {
                true => format!("; {name}"),
                false => format!("; .section {name},\"{flags}\""),
            };
        }
        all += &format!("; .text; {}\n{}\n", self.source, self.start_up());
        if self.is_split {
            all += ".section gap; .space 0x100000\n";
        }
        for import in &self.imports {
            let name = &import.name;
            all += &match import.how {
                super::Use::Call => self.stub(name),
                super::Use::Pointer => format!(".section non_lazy; {name}_pointer: pointer 0\n"),
                super::Use::InData(addend) => {
                    let prebound = if self.is_prebound { super::PREBOUND_AT } else { 0 };
                    format!(".data; .p2align 3; {name}_in_data: pointer {}\n", prebound + addend)
                }
            };
        }
        all
    }
}
