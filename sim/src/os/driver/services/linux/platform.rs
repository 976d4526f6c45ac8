//! Mapping a device's registers, and its Open Firmware properties. A device's physical address is
//! its own.

use super::fields::Fields;
use super::{Table, answer, pci, same};
use crate::os::convention::Kind;
use crate::os::driver::flow::Outcome;
use crate::os::driver::kernel::Kernel;

/// x86's `ioread` takes this plus a port as that port.
pub const PORT_COOKIE: u64 = 0x1_0000;

/// An estimate for finding a free range of addresses, and filling a page table.
const MAPPING_CYCLES: u64 = 2000;

pub const FUNCTIONS: Table = &[
    ("ioremap", |kernel| ioremap(kernel, 0)),
    ("ioremap_wc", |kernel| ioremap(kernel, 0)),
    ("ioremap_uc", |kernel| ioremap(kernel, 0)),
    ("devm_ioremap", |kernel| ioremap(kernel, 1)),
    ("ioport_map", |kernel| {
        let [port] = kernel.arguments();
        answer(kernel, PORT_COOKIE.wrapping_add(port))
    }),
    ("__request_region", |kernel| answer(kernel, super::context::CURRENT)),
    ("try_module_get", |kernel| answer(kernel, 1)),
    ("capable", |kernel| answer(kernel, 1)),
    ("get_device", same),
    ("of_node_get", same),
    // A card's node is the whole tree.
    ("of_get_parent", super::cheap),
    ("of_get_property", |kernel| {
        let [node, name, length] = kernel.arguments();
        let name = super::text_at(kernel, name)?;
        let Some((value, size)) = pci::property(kernel, node, &name) else {
            return super::cheap(kernel);
        };
        if length != 0 {
            kernel.set_integer(length, 4, size)?;
        }
        answer(kernel, value)
    }),
];

/// The physical address comes after `skipped` other arguments.
fn ioremap(kernel: &mut Kernel, skipped: usize) -> Outcome {
    let is_wide = kernel.size_of("phys_addr_t").is_ok_and(|size| size == 8);
    let mut list = kernel.argument_list(false);
    for _ in 0..skipped {
        kernel.next(&mut list, Kind::Word);
    }
    let address = kernel.next(&mut list, if is_wide { Kind::Wide } else { Kind::Word });
    if !kernel.script.devices.iter().any(|device| device.addresses.contains(&address)) {
        let fix = "give a [[device]] that `address`, or give the driver a device's";
        return Err(kernel
            .failure(format!("the driver maps {address:#x}, where there is no device: {fix}")));
    }
    kernel.charge(MAPPING_CYCLES);
    Ok(address.into())
}
