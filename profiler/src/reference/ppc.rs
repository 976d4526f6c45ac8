//! PowerPC.

use super::Explanation;

pub fn explain(word: u32) -> Option<Explanation> {
    let row = porbeagle_isa::ppc::Instruction::decode(word)?.row();
    let title = heck::AsTitleCase(format!("{:?}", row.class)).to_string();
    Some(Explanation { mnemonic: row.mnemonic.into(), title, text: String::new() })
}
