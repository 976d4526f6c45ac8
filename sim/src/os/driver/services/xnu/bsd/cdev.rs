//! Character devices, and the process that uses them.

use std::collections::BTreeMap;

use crate::os::driver::services::shared::printing::formatted;
use crate::os::driver::services::xnu::prelude::*;

/// The offsets of the routines in a `cdevsw`, and its size.
const OPEN_ROUTINE: u64 = 0;
const CLOSE_ROUTINE: u64 = 4;
const READ_ROUTINE: u64 = 8;
const WRITE_ROUTINE: u64 = 12;
const IOCTL_ROUTINE: u64 = 16;
const SWITCH_SIZE: u64 = 56;

/// The fields of our `uio`, which drivers reach only through functions.
const ADDRESS: u64 = 0;
const REMAINING: u64 = 4;
const IS_WRITE: u64 = 8;
const OFFSET: u64 = 12;

/// Major numbers that the kernel chooses.
const FREE_MAJORS: std::ops::Range<u64> = 12..42;

const READ_AND_WRITE: u64 = 3;
const CHARACTER_DEVICE: u64 = 0o020_000;
const ENODEV: u64 = 19;
const PROCESS_ID: u64 = 1000;

pub const FUNCTIONS: Functions = &[
    ("cdevsw_add", |kernel| {
        let [wanted, switch] = costing(kernel, cost::REGISTER);
        let routines = (0..SWITCH_SIZE).step_by(4).map(|offset| kernel.word(switch + offset));
        let routines = routines.collect::<Result<_, _>>()?;
        let switches = &mut kernel.state::<Devices>().switches;
        let mut majors = if (wanted as i32) < 0 { FREE_MAJORS } else { wanted..wanted + 1 };
        let Some(major) = majors.find(|it| !switches.contains_key(it)) else {
            return Ok((-1).into());
        };
        switches.insert(major, routines);
        Ok(major.into())
    }),
    ("cdevsw_remove", |kernel| {
        let [major] = costing(kernel, cost::REGISTER);
        Ok(kernel.state::<Devices>().switches.remove(&major).map_or((-1).into(), |_| major.into()))
    }),
    ("devfs_make_node", |kernel| {
        let ([number, _, _, _, _], name) = formatted(kernel)?;
        kernel.charge(cost::REGISTER);
        let node = take(kernel, 16)?;
        kernel
            .state::<Devices>()
            .nodes
            .insert(String::from_utf8_lossy(&name).into(), (node, number));
        Ok(node.into())
    }),
    ("devfs_remove", |kernel| {
        let [node] = costing(kernel, cost::REGISTER);
        kernel.state::<Devices>().nodes.retain(|_, it| it.0 != node);
        kernel.free(node).map(|()| Reply::Nothing)
    }),
    ("enodev", gives::<ENODEV, { cost::ACCESSOR }>),
    ("enodev_strat", gives::<0, { cost::ACCESSOR }>),
    ("eopnotsupp", gives::<45, { cost::ACCESSOR }>),
    ("nulldev", gives::<0, { cost::ACCESSOR }>),
    ("seltrue", gives::<1, { cost::ACCESSOR }>),
    ("selrecord", gives::<0, { cost::SEARCH }>),
    ("selwakeup", gives::<0, { cost::SEARCH }>),
    ("selthreadclear", gives::<0, { cost::SEARCH }>),
    ("proc_pid", gives::<PROCESS_ID, { cost::ACCESSOR }>),
    ("proc_selfpid", gives::<PROCESS_ID, { cost::ACCESSOR }>),
    ("current_proc", |kernel| Ok(process(kernel)?.into())),
    ("uio_resid", wide_field::<REMAINING>),
    ("uio_offset", wide_field::<OFFSET>),
    ("uio_rw", field::<IS_WRITE>),
    ("uiomove", |kernel| {
        let [own, wanted, uio] = costing(kernel, cost::SEARCH);
        let (address, remaining) = (kernel.word(uio + ADDRESS)?, kernel.word(uio + REMAINING)?);
        let (size, offset) =
            (remaining.min((wanted as i32).max(0) as u64), kernel.word(uio + OFFSET)?);
        kernel.set_word(uio + ADDRESS, address + size)?;
        kernel.set_word(uio + REMAINING, remaining - size)?;
        kernel.set_word(uio + OFFSET, offset + size)?;
        let (to, from) =
            if kernel.word(uio + IS_WRITE)? != 0 { (own, address) } else { (address, own) };
        copy(kernel, to, from, size, 0)
    }),
    ("copyin", |kernel| {
        let [from, to, size] = operands(kernel, [Wide, Word, Word]);
        copy(kernel, to, from, size, 0)
    }),
    ("copyout", |kernel| {
        let [from, to, size] = operands(kernel, [Word, Wide, Word]);
        copy(kernel, to, from, size, 0)
    }),
];

pub const OPEN: Offer = Offer {
    name: "cdev_open",
    parameters: &["name"],
    about: "opens a character device such as \"tun0\", and gives 0 or an errno",
    service: open_or_close::<OPEN_ROUTINE>,
};

pub const CLOSE: Offer = Offer {
    name: "cdev_close",
    parameters: &["name"],
    about: "closes it, and gives 0 or an errno",
    service: open_or_close::<CLOSE_ROUTINE>,
};

pub const READ: Offer = Offer {
    name: "cdev_read",
    parameters: &["name", "buffer", "size"],
    about: "gives the bytes read, or minus an errno",
    service: transfer::<READ_ROUTINE>,
};

pub const WRITE: Offer = Offer {
    name: "cdev_write",
    parameters: &["name", "buffer", "size"],
    about: "gives the bytes written, or minus an errno",
    service: transfer::<WRITE_ROUTINE>,
};

pub const IOCTL: Offer = Offer {
    name: "cdev_ioctl",
    parameters: &["name", "command", "buffer"],
    about: "gives 0 or an errno",
    service: |kernel| {
        let [name, command, data] = kernel.arguments();
        let (number, routine) = find(kernel, name, IOCTL_ROUTINE)?;
        Ok(Reply::call(routine, &[number, command, data, READ_AND_WRITE, process(kernel)?]))
    },
};

#[derive(Default)]
struct Devices {
    /// The words of each `cdevsw`, by its major number.
    switches: BTreeMap<u64, Vec<u64>>,
    /// Each node's handle and device number, by its name.
    nodes: BTreeMap<String, (u64, u64)>,
    process: u64,
}

fn wide_field<const FIELD: u64>(kernel: &mut Kernel) -> Outcome {
    let [uio] = costing(kernel, cost::ACCESSOR);
    kernel.word(uio + FIELD).map(Reply::wide)
}

fn process(kernel: &mut Kernel) -> Result<u64, Stop> {
    if kernel.state::<Devices>().process == 0 {
        kernel.state::<Devices>().process = take(kernel, 16)?;
    }
    Ok(kernel.state::<Devices>().process)
}

/// The device's number, and one of its routines.
fn find(kernel: &mut Kernel, name: u64, routine: u64) -> Result<(u64, u64), Stop> {
    let name = text(kernel, name)?;
    let Devices { switches, nodes, .. } = kernel.state();
    let number = nodes.get(name.trim_start_matches("/dev/")).map(|it| it.1);
    let found = number.and_then(|it| Some((it, switches.get(&(it >> 24))?[routine as usize / 4])));
    found
        .ok_or_else(|| choices(nodes.keys()))
        .map_err(|help| kernel.failure(format!("there is no character device `{name}`: {help}")))
}

fn open_or_close<const ROUTINE: u64>(kernel: &mut Kernel) -> Outcome {
    let [name] = kernel.arguments();
    let (number, routine) = find(kernel, name, ROUTINE)?;
    Ok(Reply::call(routine, &[number, READ_AND_WRITE, CHARACTER_DEVICE, process(kernel)?]))
}

fn transfer<const ROUTINE: u64>(kernel: &mut Kernel) -> Outcome {
    let [name, buffer, size] = kernel.arguments();
    let ((number, routine), uio) = (find(kernel, name, ROUTINE)?, take(kernel, 16)?);
    kernel.set_word(uio + ADDRESS, buffer)?;
    kernel.set_word(uio + REMAINING, size)?;
    kernel.set_word(uio + IS_WRITE, (ROUTINE == WRITE_ROUTINE).into())?;
    Reply::call(routine, &[number, uio, 0]).then(move |kernel, error| {
        let moved = kernel.word(uio + OFFSET)?;
        kernel.free(uio)?;
        Ok(if error == 0 { moved } else { error.wrapping_neg() }.into())
    })
}
