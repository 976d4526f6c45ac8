//! Network interfaces, and a stack above them that keeps what they receive for the script.

use std::collections::{BTreeMap, VecDeque};

use super::mbuf;
use crate::os::driver::services::xnu::iokit::network;
use crate::os::driver::services::xnu::prelude::*;

/// An interface starts with a copy of its `ifnet_init_params`. These are offsets in that.
const NAME: u64 = 8;
const UNIT: u64 = 12;
const FAMILY: u64 = 16;
const TYPE: u64 = 20;
const OUTPUT: u64 = 24;
const DEMUX: u64 = 28;
const ADD_PROTOCOL: u64 = 32;
const DELETE_PROTOCOL: u64 = 36;
const FRAMER: u64 = 44;
const SOFTC: u64 = 48;
const IOCTL: u64 = 52;
const DETACHED: u64 = 60;
const PARAMETERS_SIZE: u64 = 76;

/// Then come our own fields, and room for the routines' results.
const FLAGS: u64 = 76;
const MTU: u64 = 80;
const HEADER_LENGTH: u64 = 84;
const ADDRESS_LENGTH: u64 = 88;
const PACKET: u64 = 96;
const PROTOCOL: u64 = 100;
const FRAME_TYPE: u64 = 128;
const LINK_ADDRESS: u64 = 160;
const DESTINATION: u64 = 192;
const SIZE: u64 = 256;

const UP_AND_RUNNING: u64 = 0x41;
const SIOCSIFFLAGS: u64 = 0x8020_6910;
const ENXIO: u64 = 6;

/// A script that never takes packets must not use ever more memory.
const KEPT_PACKETS: usize = 1024;

const NO_EFFECT: Service = gives::<0, { cost::ACCESSOR }>;

pub const FUNCTIONS: Functions = &[
    ("ifnet_allocate", |kernel| {
        let [parameters, result] = costing(kernel, cost::REGISTER);
        let (interface, parameters) =
            (take(kernel, SIZE)?, kernel.read(parameters, PARAMETERS_SIZE)?);
        kernel.write(interface, &parameters)?;
        kernel.set_word(result, interface).map(|()| 0.into())
    }),
    ("ifnet_attach", |kernel| {
        let [interface] = costing(kernel, cost::REGISTER);
        let (name, unit) = (kernel.word(interface + NAME)?, kernel.word(interface + UNIT)?);
        let name = format!("{}{unit}", text(kernel, name)?);
        kernel.state::<Stack>().interfaces.insert(name, Interface::Bsd(interface));
        Ok(0.into())
    }),
    ("ifnet_detach", |kernel| {
        let [interface] = costing(kernel, cost::REGISTER);
        detach(kernel, Interface::Bsd(interface));
        optional(kernel, interface, DETACHED, &[])?.then(|_, _| Ok(0.into()))
    }),
    ("ifnet_reference", NO_EFFECT),
    ("ifnet_release", NO_EFFECT),
    ("ifnet_softc", field::<SOFTC>),
    ("ifnet_name", field::<NAME>),
    ("ifnet_unit", field::<UNIT>),
    ("ifnet_family", field::<FAMILY>),
    ("ifnet_type", field::<TYPE>),
    ("ifnet_flags", field::<FLAGS>),
    ("ifnet_set_flags", |kernel| {
        let [interface, flags, mask] = costing(kernel, cost::ATOMIC);
        set_flags(kernel, interface, flags, mask & 0xffff).map(|()| 0.into())
    }),
    ("ifnet_mtu", field::<MTU>),
    ("ifnet_set_mtu", set_field::<MTU>),
    ("ifnet_hdrlen", field::<HEADER_LENGTH>),
    ("ifnet_set_hdrlen", set_field::<HEADER_LENGTH>),
    ("ifnet_addrlen", field::<ADDRESS_LENGTH>),
    ("ifnet_set_addrlen", set_field::<ADDRESS_LENGTH>),
    ("ifnet_set_baudrate", NO_EFFECT),
    ("ifnet_stat_increment", gives::<0, { cost::ATOMIC }>),
    ("ifnet_stat_increment_in", gives::<0, { cost::ATOMIC }>),
    ("ifnet_stat_increment_out", gives::<0, { cost::ATOMIC }>),
    ("bpfattach", gives::<0, { cost::REGISTER }>),
    ("ifnet_attach_protocol", |kernel| {
        let [interface, protocol, details] = costing(kernel, cost::REGISTER);
        let fields = [0, 4, 8, 12].map(|offset| kernel.word(details + offset));
        let [demuxes, count, input, pre_output] = fields;
        let routines = Protocol { input: input?, pre_output: pre_output? };
        kernel.state::<Stack>().protocols.insert((interface, protocol), routines);
        optional(kernel, interface, ADD_PROTOCOL, &[protocol, demuxes?, count?])
    }),
    ("ifnet_detach_protocol", |kernel| {
        let [interface, protocol] = costing(kernel, cost::REGISTER);
        match kernel.state::<Stack>().protocols.remove(&(interface, protocol)) {
            Some(_) => optional(kernel, interface, DELETE_PROTOCOL, &[protocol]),
            None => Ok(ENXIO.into()),
        }
    }),
    ("proto_register_plumber", |kernel| {
        let [protocol, family, plumb] = costing(kernel, cost::REGISTER);
        kernel.state::<Stack>().plumbers.insert((protocol, family), plumb);
        Ok(0.into())
    }),
    ("proto_unregister_plumber", |kernel| {
        let [protocol, family] = costing(kernel, cost::REGISTER);
        kernel.state::<Stack>().plumbers.remove(&(protocol, family));
        Ok(Reply::Nothing)
    }),
    ("ifnet_input", |kernel| {
        let [interface, first] = costing(kernel, cost::SCHEDULE);
        for packet in mbuf::chain(kernel, first, mbuf::NEXT_PACKET)? {
            kernel.set_word(packet + mbuf::NEXT_PACKET, 0)?;
            kernel.defer(Box::new(move |kernel| demultiplex(kernel, interface, packet)));
        }
        Ok(0.into())
    }),
    ("proto_input", |kernel| {
        let [_, packet] = costing(kernel, cost::SEARCH);
        receive(kernel, packet).map(|()| 0.into())
    }),
];

pub const UP: Offer = Offer {
    name: "ifnet_up",
    parameters: &["name", "protocol"],
    about: "attaches a protocol, such as 2 for IPv4, and brings the interface up",
    service: |kernel| {
        let [name, protocol] = kernel.arguments();
        let interface = match find(kernel, name)? {
            Interface::Bsd(interface) => interface,
            Interface::IoKit(interface) => return network::enable(kernel, interface),
        };
        set_flags(kernel, interface, UP_AND_RUNNING, UP_AND_RUNNING)?;
        let family = kernel.word(interface + FAMILY)?;
        let Stack { plumbers, protocols, .. } = kernel.state();
        let plumb = plumbers.get(&(protocol, family));
        let plumb = plumb.filter(|_| !protocols.contains_key(&(interface, protocol)));
        plumb.map_or(0.into(), |plumb| Reply::call(*plumb, &[interface, protocol])).then(
            move |kernel, error| {
                // As in the real stack, the driver is told of the new flags but cannot refuse them.
                optional(kernel, interface, IOCTL, &[SIOCSIFFLAGS, 0])?
                    .then(move |_, _| Ok(error.into()))
            },
        )
    },
};

pub const SEND: Offer = Offer {
    name: "ifnet_send",
    parameters: &["name", "buffer", "size"],
    about: "hands the interface a packet to send, and gives its result",
    service: |kernel| {
        let [name, buffer, size] = kernel.arguments();
        let (interface, bytes) = (find(kernel, name)?, kernel.read(buffer, size)?);
        let packet = mbuf::packet(kernel, size)?;
        let data = kernel.word(packet + mbuf::DATA)?;
        kernel.write(data, &bytes)?;
        match interface {
            Interface::Bsd(interface) => send(kernel, interface, packet),
            Interface::IoKit(interface) => network::send(kernel, interface, packet),
        }
    },
};

pub const TAKE: Offer = Offer {
    name: "ifnet_take",
    parameters: &["buffer", "size"],
    about: "takes the oldest packet that was received, and gives its length or -1",
    service: |kernel| {
        let [buffer, size] = kernel.arguments();
        let Some(bytes) = kernel.state::<Stack>().received.pop_front() else {
            return Ok((-1).into());
        };
        kernel.write(buffer, &bytes[..bytes.len().min(size as usize)])?;
        Ok((bytes.len() as u64).into())
    },
};

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Bsd(u64),
    IoKit(u64),
}

#[derive(Clone, Copy)]
struct Protocol {
    input: u64,
    pre_output: u64,
}

#[derive(Default)]
struct Stack {
    interfaces: BTreeMap<String, Interface>,
    /// By interface and protocol.
    protocols: BTreeMap<(u64, u64), Protocol>,
    /// By protocol and family of interfaces.
    plumbers: BTreeMap<(u64, u64), u64>,
    received: VecDeque<Vec<u8>>,
}

/// Gives it the first name from `en0` on that is free.
pub fn attach_ethernet(kernel: &mut Kernel, interface: Interface) {
    let interfaces = &mut kernel.state::<Stack>().interfaces;
    let name = (0..=interfaces.len())
        .map(|unit| format!("en{unit}"))
        .find(|it| !interfaces.contains_key(it));
    interfaces.extend(name.map(|name| (name, interface)));
}

pub fn detach(kernel: &mut Kernel, interface: Interface) {
    kernel.state::<Stack>().interfaces.retain(|_, it| *it != interface);
}

fn find(kernel: &mut Kernel, name: u64) -> Result<Interface, Stop> {
    let name = text(kernel, name)?;
    let interfaces = &kernel.state::<Stack>().interfaces;
    let found = interfaces.get(&name).copied().ok_or_else(|| choices(interfaces.keys()));
    found.map_err(|help| kernel.failure(format!("there is no interface `{name}`: {help}")))
}

fn set_flags(kernel: &mut Kernel, interface: u64, flags: u64, mask: u64) -> Result<(), Stop> {
    let old = kernel.word(interface + FLAGS)?;
    kernel.set_word(interface + FLAGS, old & !mask | flags & mask)
}

/// Calls one of the interface's routines, if it has it. `arguments` are those after the interface.
fn optional(kernel: &mut Kernel, interface: u64, routine: u64, arguments: &[u64]) -> Outcome {
    Ok(match kernel.word(interface + routine)? {
        0 => 0.into(),
        routine => Reply::call(routine, &[&[interface], arguments].concat()),
    })
}

fn first_protocol(kernel: &mut Kernel, interface: u64) -> Option<(u64, Protocol)> {
    let mut own = kernel.state::<Stack>().protocols.range((interface, 0)..(interface + 1, 0));
    own.next().map(|(key, routines)| (key.1, *routines))
}

/// With no protocol attached, the packet goes out as it is.
fn send(kernel: &mut Kernel, interface: u64, packet: u64) -> Outcome {
    let Some((protocol, routines)) = first_protocol(kernel, interface) else {
        return optional(kernel, interface, OUTPUT, &[packet]);
    };
    let [pointer, destination, frame_type, link] =
        [PACKET, DESTINATION, FRAME_TYPE, LINK_ADDRESS].map(|offset| interface + offset);
    kernel.set_word(pointer, packet)?;
    // A `sockaddr` starts with its length and its family.
    kernel.write(destination, &[16, protocol as u8])?;
    let prepare = match routines.pre_output {
        0 => 0.into(),
        routine => {
            Reply::call(routine, &[interface, protocol, pointer, destination, 0, frame_type, link])
        }
    };
    let frame = move |kernel: &mut Kernel, error| match error {
        0 => optional(kernel, interface, FRAMER, &[pointer, destination, link, frame_type]),
        _ => Ok(Reply::from(error)),
    };
    prepare.then(frame)?.then(move |kernel, error| match (error, kernel.word(pointer)?) {
        (0, packet) => optional(kernel, interface, OUTPUT, &[packet]),
        _ => Ok(error.into()),
    })
}

/// With no protocol attached, the packet is received as it is.
fn demultiplex(kernel: &mut Kernel, interface: u64, packet: u64) -> Outcome {
    if first_protocol(kernel, interface).is_none() {
        return receive(kernel, packet).map(|()| Reply::Nothing);
    }
    let header = kernel.word(packet + mbuf::HEADER)?;
    optional(kernel, interface, DEMUX, &[packet, header, interface + PROTOCOL])?.then(
        move |kernel, error| {
            let protocol = kernel.word(interface + PROTOCOL)?;
            match kernel
                .state::<Stack>()
                .protocols
                .get(&(interface, protocol))
                .filter(|_| error == 0)
            {
                Some(routines) => {
                    Ok(Reply::call(routines.input, &[interface, protocol, packet, header]))
                }
                None => {
                    kernel.note("A received packet was dropped, since no protocol took it.".into());
                    mbuf::free(kernel, packet).map(|()| Reply::Nothing)
                }
            }
        },
    )
}

/// Keeps a packet's bytes, and frees it.
pub fn receive(kernel: &mut Kernel, packet: u64) -> Result<(), Stop> {
    let mut bytes = Vec::new();
    for [address, length] in mbuf::segments(kernel, packet)? {
        bytes.extend(kernel.read(address, length)?);
    }
    let received = &mut kernel.state::<Stack>().received;
    if received.len() == KEPT_PACKETS {
        received.pop_front();
    }
    received.push_back(bytes);
    mbuf::free(kernel, packet)
}
