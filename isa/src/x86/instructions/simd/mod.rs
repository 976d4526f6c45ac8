//! MMX, and SSE through SSSE3.

mod convert;
mod estimate;
mod float;
mod integer;
mod lanes;
mod moves;
mod mxcsr;
mod permute;
mod real;

use iced_x86::Mnemonic;

use crate::bus::Bus;
use crate::x86::step::Handler;

/// Makes a family's `handler`. Each row becomes a function, named after its first mnemonic, that
/// can be inlined where the shape is a constant.
macro_rules! handlers {
    (|$step:ident| $($first:ident $(| $other:ident)* => $body:expr;)*) => {
        pub(super) const fn handler<B: Bus>(
            mnemonic: iced_x86::Mnemonic,
        ) -> Option<$crate::x86::step::Handler<B>> {
            match mnemonic {
                $(iced_x86::Mnemonic::$first $(| iced_x86::Mnemonic::$other)* => {
                    #[allow(non_snake_case)]
                    #[inline(always)]
                    fn $first<B: Bus>($step: &mut Step<B>) -> Outcome {
                        $body
                    }
                    Some($first::<B>)
                })*
                _ => None,
            }
        }
    };
}
use handlers;

pub(super) const fn handler<B: Bus>(mnemonic: Mnemonic) -> Option<Handler<B>> {
    let families = [
        moves::handler(mnemonic),
        integer::handler(mnemonic),
        permute::handler(mnemonic),
        float::handler(mnemonic),
        convert::handler(mnemonic),
        estimate::handler(mnemonic),
    ];
    let mut rest = families.as_slice();
    while let [None, others @ ..] = rest {
        rest = others;
    }
    if let [found, ..] = rest { *found } else { None }
}
