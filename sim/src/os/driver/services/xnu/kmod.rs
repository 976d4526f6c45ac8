//! Starts and stops kexts.

use super::prelude::*;
use crate::os::driver::link::Driver;

pub const INFO: &str = "kmod_info";

/// Fields of `kmod_info_t`.
const ADDRESS: u64 = 148;
const SIZE: u64 = 152;
const START_ROUTINE: u64 = 160;
const STOP_ROUTINE: u64 = 164;

pub const FUNCTIONS: Functions = &[
    ("OSRuntimeInitializeCPP", |kernel| run_each(kernel, |driver| &driver.constructors)),
    ("OSRuntimeFinalizeCPP", |kernel| run_each(kernel, |driver| &driver.destructors)),
];

pub const START: Offer = Offer {
    name: "kext_start",
    parameters: &[],
    about: "runs the start routines of the libraries and the kext, and gives the first error or 0",
    service: |kernel| match kernel.image.drivers[0].symbol(INFO) {
        Some(_) => start_all(kernel),
        None => Err(no_routines(kernel)),
    },
};

pub const STOP: Offer = Offer {
    name: "kext_stop",
    parameters: &[],
    about: "runs the kext's stop routine, and gives its result",
    service: |kernel| {
        let info = kernel.image.drivers[0].symbol(INFO).ok_or_else(|| no_routines(kernel))?.address;
        if !kernel.state::<Started>().0.contains(&info) {
            return Err(kernel.failure("the kext is not running: call `kext_start` first".into()));
        }
        run_routine(kernel, info, STOP_ROUTINE)?.then(move |kernel, result| {
            kernel.state::<Started>().0.retain(|it| *it != info || result != 0);
            Ok(result.into())
        })
    },
};

/// The `kmod_info` of each kext that is running.
#[derive(Default)]
struct Started(Vec<u64>);

fn no_routines(kernel: &Kernel) -> Stop {
    kernel.failure(
        "the driver has no `kmod_info`, so it has no such routine: call its functions".into(),
    )
}

/// The libraries, and then the driver.
fn in_order<'a>(kernel: &Kernel<'a>) -> impl Iterator<Item = &'a Driver> + use<'a> {
    let (driver, libraries) = kernel.image.drivers.split_at(1);
    libraries.iter().chain(driver)
}

/// A kext's own start routine asks for its constructors to be run.
pub fn construct_plain_objects(kernel: &mut Kernel) -> Outcome {
    let plain = in_order(kernel).filter(|driver| driver.symbol(INFO).is_none());
    Reply::call_each(Vec::from_iter(plain.flat_map(|it| it.constructors.clone())).into_iter())
}

/// Starts those that are not running, until one fails.
pub fn start_all(kernel: &mut Kernel) -> Outcome {
    let mut kexts =
        in_order(kernel).filter_map(|it| Some((it.symbol(INFO)?.address, &it.addresses)));
    let started = &kernel.state::<Started>().0;
    let Some((info, addresses)) = kexts.find(|it| !started.contains(&it.0)) else {
        return Ok(0.into());
    };
    kernel.set_word(info + ADDRESS, addresses.start)?;
    kernel.set_word(info + SIZE, addresses.end - addresses.start)?;
    run_routine(kernel, info, START_ROUTINE)?.then(move |kernel, result| {
        if result != 0 {
            return Ok(result.into());
        }
        kernel.state::<Started>().0.push(info);
        start_all(kernel)
    })
}

fn run_routine(kernel: &mut Kernel, info: u64, field: u64) -> Outcome {
    Ok(match kernel.word(info + field)? {
        0 => 0.into(),
        routine => Reply::call(routine, &[info, 0]),
    })
}

fn run_each(kernel: &mut Kernel, list: fn(&Driver) -> &Vec<u64>) -> Outcome {
    let [info] = costing(kernel, cost::REGISTER);
    let owner = in_order(kernel).find(|driver| driver.addresses.contains(&info));
    let functions = owner.map(list).cloned().unwrap_or_default();
    Reply::call_each(functions.into_iter())?.then(|_, _| Ok(0.into()))
}
