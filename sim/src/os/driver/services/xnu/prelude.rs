//! What all of these services use.

pub use std::rc::Rc;

pub(super) use super::cost;
pub use crate::os::convention::Kind::{Wide, Word};
pub use crate::os::driver::flow::{Outcome, Reply, Stop};
pub use crate::os::driver::kernel::Kernel;
use crate::os::driver::link::Supplier;
pub use crate::os::driver::services::shared::arithmetic::operands;
pub use crate::os::driver::services::{Offer, Service};

pub type Functions = &'static [(&'static str, Service)];

/// A method with no effect here, whose result is zero: success, or `false`.
pub fn done(_: &mut Kernel) -> Outcome {
    Ok(0.into())
}

/// The same, with the result `true`.
pub fn yes(_: &mut Kernel) -> Outcome {
    Ok(true.into())
}

/// A C function with no effect here but its cost.
pub fn gives<const RESULT: u64, const CYCLES: u64>(kernel: &mut Kernel) -> Outcome {
    kernel.charge(CYCLES);
    Ok(RESULT.into())
}

/// The first arguments, once `cycles` have been charged.
pub fn costing<const N: usize>(kernel: &mut Kernel, cycles: u64) -> [u64; N] {
    kernel.charge(cycles);
    kernel.arguments()
}

/// On i386 a `bool` has one byte.
pub fn is_true(word: u64) -> bool {
    word as u8 != 0
}

/// Zeroed memory that the kernel cannot do without.
pub fn take(kernel: &mut Kernel, size: u64) -> Result<u64, Stop> {
    let block = kernel.allocate(size, 1);
    block.ok_or_else(|| kernel.failure(format!("the kernel's heap has no room for {size} bytes")))
}

pub fn text(kernel: &mut Kernel, address: u64) -> Result<String, Stop> {
    Ok(String::from_utf8_lossy(&kernel.string(address)?).into())
}

/// Stores a word, unless the pointer is null.
pub fn report(kernel: &mut Kernel, pointer: u64, value: u64) -> Result<(), Stop> {
    if pointer == 0 { Ok(()) } else { kernel.set_word(pointer, value) }
}

/// The address of an import, if it is the kernel that supplies it.
pub fn supplied(kernel: &Kernel, name: &str) -> Option<u64> {
    kernel.image.imports.get(name).filter(|it| it.1 == Supplier::System).map(|it| it.0)
}

/// Copies with guest code, so that it costs real cycles, and then gives `result`.
pub fn copy(kernel: &mut Kernel, to: u64, from: u64, size: u64, result: u64) -> Outcome {
    crate::os::driver::services::shared::run_routine(kernel, "memmove", [to, from, size], result)
}

/// The end of a message about a name that the driver has not registered.
pub fn choices<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    let names = Vec::from_iter(names.into_iter().take(20).map(|name| format!("`{name}`")));
    match names.is_empty() {
        true => "the driver has made none, so start it first".into(),
        false => format!("the driver has made {}", names.join(", ")),
    }
}

/// Reads a word of the structure that is the first argument.
pub fn field<const OFFSET: u64>(kernel: &mut Kernel) -> Outcome {
    let [structure] = costing(kernel, cost::ACCESSOR);
    Ok(kernel.word(structure + OFFSET)?.into())
}

pub fn set_field<const OFFSET: u64>(kernel: &mut Kernel) -> Outcome {
    let [structure, value] = costing(kernel, cost::ACCESSOR);
    kernel.set_word(structure + OFFSET, value).map(|()| 0.into())
}
