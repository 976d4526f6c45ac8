//! The simplified mnemonics (Programming Environments Manual, appendix F).
//!
//! A rule reads `name operands = instruction fields`. An operand is one letter, in brackets if it
//! may be left out when zero, and a field is a sum of numbers and operands. An operand that fills
//! a field by itself is whatever that field is. These letters say more:
//!
//! | Letter   | Meaning                                        |
//! |----------|------------------------------------------------|
//! | `f`      | a condition register field                     |
//! | `d`      | a displacement                                 |
//! | `n`, `p` | a count or position of bits, from 0            |
//! | `w`      | a width in bits, from 1                        |
//! | `k`      | one of four special registers                  |
//! | `j`      | an immediate that is negated                   |
//!
//! The disassembler prints the first rule that gives the word, and skips those marked `~`.

use std::collections::HashMap;

use super::names::SPECIAL_REGISTERS;
use crate::ppc::{Row, rows};

const RULES: &str = "
    li t,i           = addi t,0,i
    lis t,i          = addis t,0,i
    ~la t,d(a)       = addi t,a,d
    ~subi t,a,j      = addi t,a,-j
    ~subis t,a,j     = addis t,a,-j
    ~subic t,a,j     = addic t,a,-j
    ~subic. t,a,j    = addic. t,a,-j
    ~sub t,a,b       = subf t,b,a
    ~subc t,a,b      = subfc t,b,a

    cmpw [f],a,b     = cmp f,0,a,b
    cmpd [f],a,b     = cmp f,1,a,b
    cmpwi [f],a,i    = cmpi f,0,a,i
    cmpdi [f],a,i    = cmpi f,1,a,i
    cmplw [f],a,b    = cmpl f,0,a,b
    cmpld [f],a,b    = cmpl f,1,a,b
    cmplwi [f],a,i   = cmpli f,0,a,i
    cmpldi [f],a,i   = cmpli f,1,a,i
    trap             = tw 31,0,0

    nop              = ori 0,0,0
    xnop             = xori 0,0,0
    mr a,s           = or a,s,s
    not a,s          = nor a,s,s
    vmr t,a          = vor t,a,a
    vnot t,a         = vnor t,a,a

    rotlwi a,s,n     = rlwinm a,s,n,0,31
    clrlwi a,s,n     = rlwinm a,s,0,n,31
    clrrwi a,s,n     = rlwinm a,s,0,0,31-n
    slwi a,s,n       = rlwinm a,s,n,0,31-n
    srwi a,s,n       = rlwinm a,s,32-n,n,31
    rotlw a,s,b      = rlwnm a,s,b,0,31
    ~rotrwi a,s,n    = rlwinm a,s,32-n,0,31
    ~extlwi a,s,w,p  = rlwinm a,s,p,0,w-1
    ~extrwi a,s,w,p  = rlwinm a,s,p+w,32-w,31
    ~clrlslwi a,s,p,n = rlwinm a,s,n,p-n,31-n
    ~inslwi a,s,w,p  = rlwimi a,s,32-p,p,p+w-1
    ~insrwi a,s,w,p  = rlwimi a,s,32-p-w,p,p+w-1

    rotldi a,s,n     = rldicl a,s,n,0
    clrldi a,s,n     = rldicl a,s,0,n
    srdi a,s,n       = rldicl a,s,64-n,n
    clrrdi a,s,n     = rldicr a,s,0,63-n
    sldi a,s,n       = rldicr a,s,n,63-n
    rotld a,s,b      = rldcl a,s,b,0
    ~rotrdi a,s,n    = rldicl a,s,64-n,0
    ~extldi a,s,w,p  = rldicr a,s,p,w-1
    ~extrdi a,s,w,p  = rldicl a,s,p+w,64-w
    ~clrlsldi a,s,p,n = rldic a,s,n,p-n
    ~insrdi a,s,w,p  = rldimi a,s,64-p-w,p

    crset t          = creqv t,t,t
    crclr t          = crxor t,t,t
    crmove t,a       = cror t,a,a
    crnot t,a        = crnor t,a,a
    mtcr s           = mtcrf 255,s
    ~mfcr t,m        = mfocrf t,m

    blr [h]          = bclr 20,0,h
    bctr [h]         = bcctr 20,0,h

    mftb t           = mftb t,268
    mftbu t          = mftb t,269
    ~mftbl t         = mftb t,268
    mttbl s          = mtspr 284,s
    mttbu s          = mtspr 285,s
    mfpvr t          = mfspr t,287

    lwsync           = sync 1
    ptesync          = sync 2
    ~hwsync          = sync 0
";

/// Branches on one bit of a field: the name, BO, and the bit.
const COMPARISONS: &[(&str, u8, u8)] = &[
    ("lt", 12, 0),
    ("gt", 12, 1),
    ("eq", 12, 2),
    ("so", 12, 3),
    ("ge", 4, 0),
    ("le", 4, 1),
    ("ne", 4, 2),
    ("ns", 4, 3),
    ("un", 12, 3),
    ("nl", 4, 0),
    ("ng", 4, 1),
    ("nu", 4, 3),
];

/// Branches on any bit, and on CTR alone: the name and BO.
const BIT_TESTS: &[(&str, u8)] =
    &[("t", 12), ("f", 4), ("dnzt", 8), ("dnzf", 0), ("dzt", 10), ("dzf", 2)];
const COUNT_TESTS: &[(&str, u8)] = &[("dnz", 16), ("dz", 18)];

/// The name and TO.
const TRAP_CONDITIONS: &[(&str, u8)] = &[
    ("lgt", 1),
    ("llt", 2),
    ("eq", 4),
    ("lge", 5),
    ("lle", 6),
    ("gt", 8),
    ("ge", 12),
    ("lt", 16),
    ("le", 20),
    ("ne", 24),
    ("u", 31),
    ("lnl", 5),
    ("lng", 6),
    ("nl", 12),
    ("ng", 20),
];

/// Sets of four special registers: the name and the number of the `k`th.
const REGISTER_SETS: &[(&str, &str)] = &[
    ("sprg", "272+k"),
    ("ibatu", "528+2k"),
    ("ibatl", "529+2k"),
    ("dbatu", "536+2k"),
    ("dbatl", "537+2k"),
];

/// A short way to write an instruction. Each of its operands is one letter.
#[derive(Debug)]
pub struct Simplified {
    /// Its name, without the row's suffixes.
    pub name: String,
    /// As they are written, with brackets round any that may be left out: `[f],a,b`.
    pub operands: String,
    /// The instruction that it stands for.
    pub row: &'static Row,
    /// The value of each of that row's operands, as a sum such as `31-n`.
    pub fields: Vec<String>,
    /// Whether the disassembler may print it.
    pub(super) shown: bool,
}

impl Simplified {
    /// Every one, in the disassembler's order of preference.
    pub fn all() -> impl Iterator<Item = Self> {
        let rows = HashMap::from_iter(rows().map(|row| (row.mnemonic, row)));
        rules().into_iter().map(move |rule| Self::parse(&rule, &rows))
    }

    fn parse(rule: &str, rows: &HashMap<&str, &'static Row>) -> Self {
        fn split(side: &str) -> (&str, &str) {
            side.trim().split_once(' ').unwrap_or((side.trim(), ""))
        }
        let (left, right) = rule.split_once('=').expect("a rule has two sides");
        let ((name, operands), (mnemonic, sums)) = (split(left), split(right));
        Self {
            name: name.trim_start_matches('~').into(),
            operands: operands.into(),
            row: rows[mnemonic],
            fields: sums.split(',').map(String::from).collect(),
            shown: !name.starts_with('~'),
        }
    }
}

fn rules() -> Vec<String> {
    let written = RULES.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut rules: Vec<_> = written.map(String::from).collect();
    add_branches(&mut rules);
    for (name, to) in TRAP_CONDITIONS {
        for trap in ["tw", "td"] {
            rules.push(format!("{trap}{name} a,b = {trap} {to},a,b"));
            rules.push(format!("{trap}{name}i a,i = {trap}i {to},a,i"));
        }
    }
    for (name, number) in SPECIAL_REGISTERS {
        rules.push(format!("mf{name} t = mfspr t,{number}"));
        rules.push(format!("mt{name} s = mtspr {number},s"));
    }
    for (name, number) in REGISTER_SETS {
        rules.push(format!("mf{name} t,k = mfspr t,{number}"));
        rules.push(format!("mt{name} k,s = mtspr {number},s"));
    }
    for index in 0..4 {
        rules.push(format!("~mfsprg{index} t = mfspr t,272+{index}"));
        rules.push(format!("~mtsprg{index} s = mtspr 272+{index},s"));
    }
    rules
}

fn add_branches(rules: &mut Vec<String>) {
    for (to, last) in [("", "x"), ("lr", "[x]"), ("ctr", "[x]")] {
        // A branch to CTR cannot also count it down.
        let valid = |(_, bo): &&(&str, u8)| to != "ctr" || bo & 4 != 0;
        for (name, bo, bit) in COMPARISONS {
            rules.push(format!("b{name}{to} [f],{last} = bc{to} {bo},4f+{bit},x"));
        }
        for (name, bo) in BIT_TESTS.iter().filter(valid) {
            rules.push(format!("b{name}{to} c,{last} = bc{to} {bo},c,x"));
        }
        for (name, bo) in COUNT_TESTS.iter().filter(valid) {
            rules.push(format!("b{name}{to} {last} = bc{to} {bo},0,x"));
        }
    }
}
