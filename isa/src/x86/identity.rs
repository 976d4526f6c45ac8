//! What `cpuid` answers: a Conroe with one core, and no feature that a program could not use.

use super::Bits;

/// What `cpuid` says of the parts that differ between machines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Identity {
    /// The family, model and stepping, as leaf 1 has them.
    pub signature: u32,
    /// The clock rate, for the brand string.
    pub megahertz: u64,
    /// Bytes in a cache line.
    pub line_bytes: u64,
    /// The bytes and the ways of the L1 data cache, the L1 instruction cache and the L2 cache.
    pub caches: [(u64, u64); 3],
}

impl Default for Identity {
    /// A Conroe of stepping B2 with the 4 MiB L2 cache.
    fn default() -> Self {
        let caches = [(32 << 10, 8), (32 << 10, 8), (4 << 20, 16)];
        Self { signature: 0x6f6, megahertz: 2400, line_bytes: 64, caches }
    }
}

const LAST_BASIC: u32 = 10;
const EXTENDED: u32 = 0x8000_0000;

/// SSE3, SSSE3 and `cmpxchg16b`.
const FEATURES_IN_ECX: u32 = 1 | 1 << 9 | 1 << 13;

/// A Conroe's, less those for debugging, heat and several logical processors.
const FEATURES_IN_EDX: u32 = 0x078b_fbff;

/// Long mode and no-execute pages. `syscall` is shown only in 64-bit mode.
const EXTENDED_FEATURES: u32 = 1 << 29 | 1 << 20;
const SYSCALL: u32 = 1 << 11;

/// The descriptor of leaf 2 that sends a program to leaf 4.
const SEE_LEAF_4: u32 = 0xff;

impl Identity {
    /// The name that the processor gives itself.
    pub fn brand(&self) -> String {
        format!("Intel(R) Core(TM)2 CPU @ {:.2}GHz", self.megahertz as f64 / 1000.0)
    }

    /// EAX, EBX, ECX and EDX after `cpuid`.
    pub fn leaf(&self, leaf: u32, subleaf: u32, bits: Bits) -> [u32; 4] {
        let line = self.line_bytes as u32;
        match leaf {
            0 => {
                let [b, d, c, _] = words(b"GenuineIntel");
                [LAST_BASIC, b, c, d]
            }
            1 => [self.signature, (line / 8) << 8, FEATURES_IN_ECX, FEATURES_IN_EDX],
            // The four TLBs, prefetching by 64 bytes, and then the caches. A register whose top bit is
            // set would hold nothing.
            2 => [0x05b0_b101, 0x0056_57f0, 0, 0xb4_0000 | self.cache_descriptors()],
            4 => self.caches.get(subleaf as usize).map_or([0; 4], |&(bytes, ways)| {
                let (kind, level, ways) = (subleaf + 1, 1 + subleaf / 2, ways as u32);
                let sets = (bytes / u64::from(ways * line)) as u32;
                [kind | level << 5 | 1 << 8, (ways - 1) << 22 | (line - 1), sets - 1, 0]
            }),
            EXTENDED => [EXTENDED + 8, 0, 0, 0],
            0x8000_0001 => {
                [0, 0, 1, EXTENDED_FEATURES | if bits == Bits::B64 { SYSCALL } else { 0 }]
            }
            0x8000_0002..=0x8000_0004 => {
                let (brand, part) = (self.brand(), (leaf - 0x8000_0002) as usize);
                words(brand.as_bytes().chunks(16).nth(part).unwrap_or_default())
            }
            0x8000_0006 => {
                let (bytes, ways) = self.caches[2];
                let ways = [1, 2, 4, 6, 8][ways.ilog2().min(4) as usize];
                [0, 0, ((bytes >> 10).min(0xffff) as u32) << 16 | ways << 12 | line, 0]
            }
            // 48 bits of virtual address, and 36 of physical.
            0x8000_0008 => [0x3024, 0, 0, 0],
            _ => [0; 4],
        }
    }

    /// Leaf 2 can describe only the caches that Intel has built.
    fn cache_descriptors(&self) -> u32 {
        let [data, code, outer] = self.caches.map(|(bytes, ways)| (bytes >> 10, ways));
        let outer = match outer {
            (2048, 8) => Some(0x7d),
            (3072, 12) => Some(0x48),
            (4096, 16) => Some(0x49),
            _ => None,
        };
        let is_usual = (data, code, self.line_bytes) == ((32, 8), (32, 8), 64);
        outer.filter(|_| is_usual).map_or(SEE_LEAF_4, |outer| 0x2c00_3000 | outer)
    }
}

/// Up to 16 bytes of text, padded with zeros.
fn words(text: &[u8]) -> [u32; 4] {
    let mut bytes = [0; 16];
    bytes[..text.len()].copy_from_slice(text);
    bytemuck::must_cast::<_, [[u8; 4]; 4]>(bytes).map(u32::from_le_bytes)
}
