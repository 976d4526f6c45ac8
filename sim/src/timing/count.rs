//! The `count` fidelity, which models nothing.

use super::{Execution, Located, Model};
use crate::counts::Sink;
use crate::engine::Architecture;

pub struct CountOnly;

impl<A: Architecture> Model<A> for CountOnly {
    type Block = ();

    fn lower(&mut self, _: &[Located<A::Instruction>]) {}

    #[inline(always)]
    fn time<S: Sink>(&mut self, (): &(), _: Execution, _: &mut S) {}

    fn fork(&mut self) -> Self {
        Self
    }
}
