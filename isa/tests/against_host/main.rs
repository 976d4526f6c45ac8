//! Random x86 instructions of every form, run here and on the host's processor, leave the same
//! registers and memory. `PORBEAGLE_CASES` asks for more cases of each form.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod case;
mod forms;
mod host;
mod integer;
mod simd;
#[path = "../support/mod.rs"]
mod support;
mod x87;

use std::sync::OnceLock;

use case::{Case, State};
use fastrand::Rng;
use forms::Form;
use host::Host;
use porbeagle_isa::x86::{Bits, Instruction, Syntax};

const CASES_PER_FORM: usize = 100;

/// A group of instructions that are tested alike.
struct Family {
    holds: fn(&Instruction) -> bool,
    /// Makes a random state more likely to find a fault.
    prepare: fn(&mut Case, &mut Rng),
    /// Copies into our result the parts of the host's that the architecture leaves open. Returns
    /// whether it leaves all of it open.
    excuse: fn(&Case, &mut State, &State) -> bool,
}

fn forms(bits: Bits) -> &'static [Form] {
    static FORMS: [OnceLock<Vec<Form>>; 2] = [OnceLock::new(), OnceLock::new()];
    FORMS[usize::from(bits == Bits::B64)].get_or_init(|| forms::all(bits))
}

fn describe(case: &Case, ours: &State, theirs: &State) -> String {
    let (instruction, cpu) = (&case.instruction, &case.before.cpu);
    let mut text = format!("{} {:02x?}", instruction.text(Syntax::Intel), instruction.bytes());
    text +=
        &format!(" at {:x?}, mxcsr {:x}, control {:x}", case.operand, cpu.mxcsr, cpu.x87.control);
    let parts = case.before.parts().into_iter().zip(ours.parts()).zip(theirs.parts());
    for (((name, before), (_, ours)), (_, theirs)) in parts {
        if ours != theirs || ours != before {
            let sign = if ours == theirs { ' ' } else { '!' };
            text += &format!("\n  {sign} {name}: was {before}, ours {ours}, the host's {theirs}");
        }
    }
    text
}

fn compare(bits: Bits, family: &Family) {
    let wanted = std::env::var("PORBEAGLE_CASES").map_or(CASES_PER_FORM, |it| it.parse().unwrap());
    let (host, random) = (Host::build(bits), &mut Rng::with_seed(bits as u64));
    let (mut compared, mut failures) = (0, Vec::new());
    let held: Vec<_> = forms(bits).iter().filter(|it| (family.holds)(&it.example())).collect();
    for batch in held.chunks(1 + 4000 / wanted) {
        let (mut cases, mut results) = (Vec::new(), Vec::new());
        for form in batch {
            let attempts = (0..100 * wanted).filter_map(|_| {
                let mut case = Case::new(bits, form.instance(random)?, random)?;
                (family.prepare)(&mut case, random);
                case.run().map(|result| (case, result))
            });
            let (own, ours): (Vec<_>, Vec<_>) = attempts.take(wanted).unzip();
            assert!(!own.is_empty(), "no case of {:?} could run", form.example().decoded().code());
            cases.extend(own);
            results.extend(ours);
        }
        let mut last_failed = None;
        for ((case, mut ours), theirs) in cases.iter().zip(results).zip(host.run(&cases)) {
            let code = Some(case.instruction.decoded().code());
            if !(family.excuse)(case, &mut ours, &theirs) {
                compared += 1;
                if ours != theirs && std::mem::replace(&mut last_failed, code) != code {
                    failures.push(describe(case, &ours, &theirs));
                }
            }
        }
    }
    println!("{compared} cases of {} forms were compared", held.len());
    assert!(compared > held.len() * wanted * 3 / 4, "too many cases were excused");
    assert!(failures.is_empty(), "{} forms differ:\n{}", failures.len(), failures.join("\n"));
}

macro_rules! tests {
    ($($family:ident: $long:ident $short:ident;)*) => {$(
        #[test]
        fn $long() {
            compare(Bits::B64, &$family::FAMILY);
        }

        #[test]
        #[ignore = "needs a kernel that runs 32-bit programs"]
        fn $short() {
            compare(Bits::B32, &$family::FAMILY);
        }
    )*};
}

tests! {
    integer: integer_instructions_of_x86_64 integer_instructions_of_i386;
    simd: simd_instructions_of_x86_64 simd_instructions_of_i386;
    x87: x87_instructions_of_x86_64 x87_instructions_of_i386;
}
