//! x86.

use porbeagle_isa::x86::Instruction;

use super::Explanation;

pub fn explain(instruction: &Instruction) -> Option<Explanation> {
    let decoded = instruction.is_legal().then(|| instruction.decoded())?;
    let title = decoded.op_code().instruction_string().into();
    Some(Explanation {
        mnemonic: crate::wording::key(decoded.mnemonic()),
        title,
        text: String::new(),
    })
}
