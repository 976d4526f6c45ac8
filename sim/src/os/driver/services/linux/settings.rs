//! The script's `[linux]` table.

use std::sync::Arc;

use super::parameters::{self, Parameter};
use super::types::{self, Extent, Layouts};
use super::{fields, interrupts, pci};
use crate::Lines;
use crate::input::Kind;
use crate::os::driver::kernel::Kernel;
use crate::os::driver::link::Image;
use crate::os::driver::script::{self, Expression, Node, Read, Scope, Table};

const KEYS: &[&str] = &["hz", "page_size", "page_offset", "types", "layout", "parameters"];

/// Kconfig's default for the start of a 32-bit kernel's addresses.
const USUAL_PAGE_OFFSET: u64 = 0xc000_0000;

pub struct Settings {
    pub layouts: Layouts,
    pub hz: Option<u64>,
    pub page_size: u64,
    /// For a 32-bit kernel.
    pub page_offset: u64,
    pub parameters: Vec<Parameter>,
    pub cards: Vec<pci::Card>,
}

pub fn settings(kernel: &Kernel) -> Arc<Settings> {
    kernel.settings().expect("this set has read the script")
}

pub fn read(top: Table, image: &Image, scope: &mut Scope) -> Read<script::Settings> {
    let nothing = Node::parse("")?;
    let own = top.get("linux").unwrap_or(&nothing).table(KEYS)?;
    let layouts = read_layouts(own, image, scope)?;
    for (name, extent) in &layouts {
        match name.contains('.') {
            true => name_constant(scope, name.clone(), extent.offset / 8),
            false => name_constant(scope, format!("sizeof.{name}"), extent.bits / 8),
        }
    }
    let devices = top.list("device").iter().map(|device| {
        let entries = device.entries()?;
        let name = entries.iter().find(|(key, _)| key.text().is_ok_and(|key| key == "name"));
        name.map_or(Ok(""), |(_, name)| name.text())
    });
    let devices: Vec<_> = devices.collect::<Read<_>>()?;
    for (index, device) in devices.iter().enumerate() {
        name_constant(scope, format!("{device}.irq"), interrupts::number(index));
    }
    for name in super::dma::NAMES.iter().chain(super::net::NAMES) {
        scope.declare(name);
    }
    let page_size = own.read("page_size", |node| {
        let size = Some(node.size(4 << 10, 256 << 10)?).filter(|it| it.is_power_of_two());
        size.ok_or_else(|| node.mistake("this must be a power of two"))
    })?;
    let page_offset = own.read("page_offset", |it| it.integer_in(0, u32::MAX.into()))?;
    let cards = top.list("pci").iter().map(|node| pci::Card::read(node, &devices, scope));
    Ok(Arc::new(Settings {
        cards: cards.collect::<Read<_>>()?,
        layouts,
        hz: own.read("hz", |it| it.integer_in(10, 10_000))?,
        page_size: page_size.unwrap_or(4096),
        page_offset: page_offset.unwrap_or(USUAL_PAGE_OFFSET),
        parameters: own
            .read("parameters", |it| parameters::read(it, image, scope))?
            .unwrap_or_default(),
    }))
}

/// The script's own names, and the driver's, come first.
fn name_constant(scope: &mut Scope, name: String, value: u64) {
    if scope.symbols.first(&name).is_none() {
        scope.names.entry(name).or_insert(Expression::Number(value));
    }
}

fn read_layouts(own: Table, image: &Image, scope: &mut Scope) -> Read<Layouts> {
    let (mut layouts, word) = (Layouts::default(), image.convention.word() as u64);
    for driver in &image.drivers {
        if let Lines::ElfObject { file, .. } = driver.module.program.lines() {
            types::add(&mut layouts, file, word);
        }
    }
    for node in own.list("types") {
        let mut more = Layouts::default();
        types::add(&mut more, &scope.file(node, Kind::Binary)?, word);
        if more.is_empty() {
            let fix =
                "name an ELF file with uncompressed DWARF, or a kernel's /sys/kernel/btf/vmlinux";
            return Err(node.mistake(format!("this file has no types: {fix}")));
        }
        more.extend(layouts);
        layouts = more;
    }
    for (key, value) in own.read("layout", Node::entries)?.unwrap_or_default() {
        let bytes = |node: &Node| node.integer_in(0, 1 << 20);
        let extent = match (key.text()?.contains('.'), value.items()) {
            (true, [offset, size]) => Extent::of_bytes(bytes(offset)?, bytes(size)?),
            (false, [size]) if size.entries().is_err() => Extent::of_bytes(0, bytes(size)?),
            _ => {
                let forms = "write sk_buff = SIZE for a type, and \"sk_buff.len\" = [OFFSET, SIZE], \
                             with its quotes, for a member";
                return Err(key.mistake(forms));
            }
        };
        layouts.insert(key.text()?.into(), extent);
    }
    fields::add_settled(&mut layouts, word);
    Ok(layouts)
}
