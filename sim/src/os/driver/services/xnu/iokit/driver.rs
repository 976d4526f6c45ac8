//! What a step can do with a driver's objects.

use plist::Value;

use super::{provider, registry};
use crate::os::driver::services::xnu::libkern::{objects, values, vtables};
use crate::os::driver::services::xnu::prelude::*;
use crate::os::driver::services::xnu::{kmod, settings};

pub const START: Offer = Offer {
    name: "iokit_start",
    parameters: &["class"],
    about: "allocates a driver, calls init, attach, probe and start, and gives the object",
    service: |kernel| {
        let [class] = kernel.arguments();
        let class = text(kernel, class)?;
        allocate(kernel, class.clone())?.then(move |kernel, driver| start(kernel, driver, &class))
    },
};

pub const STOP: Offer = Offer {
    name: "iokit_stop",
    parameters: &["object"],
    about: "calls stop and detach, and releases the object",
    service: |kernel| {
        let ([driver], provider) = (kernel.arguments(), provider::get(kernel)?);
        objects::get(kernel, driver)?;
        vtables::call(kernel, driver, "stop", &[provider])?
            .then(move |kernel, _| vtables::call(kernel, driver, "detach", &[provider]))?
            .then(move |kernel, _| vtables::call(kernel, driver, "release()", &[]))
    },
};

pub const NEW: Offer = Offer {
    name: "iokit_new",
    parameters: &["class"],
    about: "allocates an object of one of the kext's classes, and does no more",
    service: |kernel| {
        let [class] = kernel.arguments();
        let class = text(kernel, class)?;
        allocate(kernel, class)
    },
};

pub const CALL: Offer = Offer {
    name: "iokit_call",
    parameters: &["object", "method", "arguments..."],
    about: "calls a virtual method by its name",
    service: |kernel| {
        let [object, method, arguments @ ..] = kernel.arguments::<10>();
        objects::get(kernel, object)?;
        let method = text(kernel, method)?;
        vtables::call(kernel, object, &method, &arguments)?
            .then(|kernel, _| Ok(Reply::wide(kernel.wide_result())))
    },
};

pub const PROPERTY: Offer = Offer {
    name: "iokit_property",
    parameters: &["object", "key"],
    about: "gives a property's number, the address of its bytes, or its object",
    service: |kernel| {
        let [object, key] = kernel.arguments();
        let is_dictionary = objects::is_a(kernel, object, "OSDictionary");
        let table = if is_dictionary { object } else { registry::properties(kernel, object)? };
        let key = text(kernel, key)?;
        match objects::held(kernel, table, &key)? {
            0 => {
                let keys = objects::get(kernel, table)?.held.iter();
                let keys =
                    Vec::from_iter(keys.map(|it| String::from_utf8_lossy(&it.0).into_owned()));
                Err(kernel.failure(format!("the object has no property `{key}`: it has {keys:?}")))
            }
            value => Ok(values::plain(kernel, value)?.into()),
        }
    },
};

/// The kext's start routine registers its classes, so that runs first if no step has run it.
fn allocate(kernel: &mut Kernel, class: String) -> Outcome {
    kmod::start_all(kernel)?.then(move |kernel, error| {
        if error != 0 {
            return Err(kernel.failure(format!("the kext's start routine fails with {error}")));
        }
        objects::allocate(kernel, &class)?.then(move |kernel, object| {
            let classes = objects::driver_classes(kernel);
            let problem = match classes.iter().any(|it| **it == class) {
                _ if object != 0 => return Ok(object.into()),
                true => format!("`{class}` is abstract: name a subclass"),
                false => format!("there is no class `{class}`: {}", choices(classes)),
            };
            Err(kernel.failure(problem))
        })
    })
}

/// Calls a method that must agree, and gives its result.
fn insist(kernel: &mut Kernel, driver: u64, method: &'static str, arguments: &[u64]) -> Outcome {
    vtables::call(kernel, driver, method, arguments)?.then(move |kernel, result| {
        if if method == "probe" { result != 0 } else { is_true(result) } {
            return Ok(result.into());
        }
        let name = method.split('(').next().unwrap_or_default();
        Err(kernel.failure(format!(
            "the driver's `{name}` fails: see its log, and check the script's [provider]"
        )))
    })
}

/// The kernel attaches a driver to probe it, detaches it, and attaches the winner again.
fn start(kernel: &mut Kernel, driver: u64, class: &str) -> Outcome {
    let mut personalities = kernel.image.drivers.iter().flat_map(|it| &it.info.personalities);
    let personality = personalities.find(|it| it.class.as_deref() == Some(class));
    let mut properties = personality.map(|it| it.properties.clone()).unwrap_or_default();
    properties.extend(settings::of(kernel).properties.clone());
    let first_score = properties.get("IOProbeScore").and_then(Value::as_signed_integer);
    let (provider, score) = (provider::get(kernel)?, take(kernel, 4)?);
    kernel.set_word(score, first_score.unwrap_or(0) as u64)?;
    let properties = values::from_plist(kernel, &Value::Dictionary(properties))?;
    insist(kernel, driver, "init(OSDictionary", &[properties])?
        .then(move |kernel, _| {
            objects::release(kernel, properties)?;
            insist(kernel, driver, "attach", &[provider])
        })?
        .then(move |kernel, _| insist(kernel, driver, "probe", &[provider, score]))?
        .then(move |kernel, winner| {
            kernel.free(score)?;
            vtables::call(kernel, driver, "detach", &[provider])?
                .then(move |kernel, _| insist(kernel, winner, "attach", &[provider]))?
                .then(move |kernel, _| insist(kernel, winner, "start", &[provider]))?
                .then(move |_, _| Ok(winner.into()))
        })
}
