//! Which of the instructions that iced-x86 knows a Core 2 has.

use iced_x86::{Code, CpuidFeature, Mnemonic};

/// An extension of the instruction set that a Core 2 lacks.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extension {
    /// As the manuals call it, such as `AVX2`.
    pub name: String,
    /// The option of GCC and Clang that keeps it out of compiled code, if they can emit it unasked.
    pub avoided_by: Option<&'static str>,
}

/// Later processors gave a meaning to some of the opcodes that a Core 2 runs as `nop`.
pub(super) fn is_reserved_nop(mnemonic: Mnemonic) -> bool {
    use Mnemonic::*;
    matches!(
        mnemonic,
        Reservednop
            | Endbr32
            | Endbr64
            | Rdsspd
            | Rdsspq
            | Cldemote
            | Prefetchit0
            | Prefetchit1
            | Prefetch
            | Prefetchw
            | Prefetchwt1
    )
}

impl Extension {
    /// The one that an opcode belongs to, if a Core 2 lacks it.
    pub fn of(code: Code) -> Option<Self> {
        use CpuidFeature::*;
        if is_reserved_nop(code.mnemonic()) {
            return None;
        }
        let feature = code.cpuid_features().iter().find(|feature| {
            let integer = [INTEL8086, INTEL186, INTEL286, INTEL386, INTEL486, X64, CMOV, CX8];
            let float = [FPU, FPU287, FPU387, FXSR, MMX, SSE, SSE2, SSE3, SSSE3];
            let others =
                [CMPXCHG16B, CPUID, TSC, RDPMC, MSR, SEP, SYSCALL, CLFSH, PAUSE, MULTIBYTENOP];
            !(integer.contains(feature) || float.contains(feature) || others.contains(feature))
        })?;
        let name = format!("{feature:?}").replace("SSE4_", "SSE4.").replace("D3NOW", "3DNow!");
        let avoided_by = match feature {
            SSE4_1 | SSE4_2 => Some("-mno-sse4"),
            SSE4A => Some("-mno-sse4a"),
            AVX | AVX2 | FMA | FMA4 | F16C | XOP => Some("-mno-avx"),
            _ if name.starts_with("AVX") => Some("-mno-avx"),
            POPCNT => Some("-mno-popcnt"),
            BMI1 => Some("-mno-bmi"),
            BMI2 => Some("-mno-bmi2"),
            TBM => Some("-mno-tbm"),
            MOVBE => Some("-mno-movbe"),
            ADX => Some("-mno-adx"),
            D3NOW | D3NOWEXT => Some("-mno-3dnow"),
            _ => None,
        };
        Some(Self { name, avoided_by })
    }
}
