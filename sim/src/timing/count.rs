//! The `count` fidelity, which models nothing.

use super::{Execution, Located, Model};
use crate::counts::Sink;
use crate::engine::Architecture;

#[derive(Clone)]
pub struct CountOnly;

impl<A: Architecture> Model<A> for CountOnly {
    type Block = ();

    fn lower(&self, _: &[Located<A::Instruction>]) {}

    #[inline(always)]
    fn time(&mut self, (): &(), _: Execution, _: &mut impl Sink) {}
}
