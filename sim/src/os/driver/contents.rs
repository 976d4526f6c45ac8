//! Fills buffers, and writes and compares memory as a script says.

use super::flow::Stop;
use super::kernel::Kernel;
use super::script::{Buffer, Changes, Data, Field, Fill, INDEX, Links, NEXT, PREVIOUS};
use crate::os::convention::{from_bytes, to_bytes};

/// Bytes that are filled at a time.
const CHUNK: usize = 1 << 16;

/// How far beyond a buffer an address is still described by it.
const NEAR: u64 = 128;

/// Steele, Lea and Flood's SplitMix64, so that "random" is the same in every run.
fn scrambled(number: u64) -> u64 {
    let mixed = number.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ mixed >> 31
}

impl Kernel<'_> {
    pub(super) fn fill(&mut self, buffer: &Buffer) -> Result<(), Stop> {
        let (start, size) = (buffer.addresses.start, buffer.addresses.end - buffer.addresses.start);
        let byte = |offset: u64| match &buffer.fill {
            Fill::Repeated(bytes) => bytes[offset as usize % bytes.len()],
            _ => scrambled(offset / 8).to_le_bytes()[offset as usize % 8],
        };
        match &buffer.fill {
            Fill::Once(bytes) => self.write(start, bytes)?,
            _ => (0..size).step_by(CHUNK).try_for_each(|first| {
                let bytes = Vec::from_iter((first..size).take(CHUNK).map(byte));
                self.write(start + first, &bytes)
            })?,
        }
        if buffer.fields.is_empty() {
            return Ok(());
        }
        // The first element stays first, so that the buffer's name is the head of its list.
        let mut order = Vec::from_iter(0..buffer.count);
        if buffer.is_shuffled {
            order[1..].sort_by_key(|&index| scrambled(index));
        }
        let address = |index: u64| start + index * buffer.element_size();
        let is_ring = buffer.links == Some(Links::Ring);
        for (place, &index) in order.iter().enumerate() {
            let next = order.get(place + 1).or(order.first().filter(|_| is_ring));
            let previous = order.get(place.wrapping_sub(1)).or(order.last().filter(|_| is_ring));
            self.run.variables[INDEX] = Some(index);
            self.run.variables[NEXT] = Some(next.map_or(0, |&it| address(it)));
            self.run.variables[PREVIOUS] = Some(previous.map_or(0, |&it| address(it)));
            for field in &buffer.fields {
                let (offset, bytes) = (self.evaluate(&field.address)?, self.bytes_of(&field.data)?);
                self.write(address(index) + offset, &bytes)?;
            }
        }
        Ok(())
    }

    fn bytes_of(&mut self, data: &Data) -> Result<Vec<u8>, Stop> {
        let (format, values) = match data {
            Data::Bytes(bytes) => return Ok(bytes.clone()),
            Data::Integers(format, values) => (format, values),
        };
        let mut bytes = Vec::new();
        for value in values {
            bytes.extend(
                &to_bytes(self.evaluate(value)?, format.size, format.is_big_endian)[..format.size],
            );
        }
        Ok(bytes)
    }

    /// A device's changes take the lines that they write out of the caches.
    pub(super) fn change(&mut self, changes: &Changes, is_dma: bool) -> Result<(), Stop> {
        for copy in &changes.copies {
            let (from, size) = (self.evaluate(&copy.from)?, self.evaluate(&copy.size)?);
            let (to, bytes) = (self.evaluate(&copy.to)?, self.fetch(from, size)?);
            self.store(to, &bytes, is_dma)?;
        }
        for field in &changes.fields {
            let address = self.evaluate(&field.address)?;
            let register = self.run.bus.borrow().register_at(address);
            match (register, &field.data) {
                (Some((device, offset)), Data::Integers(_, values)) => {
                    let values =
                        values.iter().map(|it| self.evaluate(it)).collect::<Result<_, _>>()?;
                    self.run.bus.borrow_mut().set(device, offset, values);
                }
                _ => {
                    let bytes = self.bytes_of(&field.data)?;
                    self.store(address, &bytes, is_dma)?;
                }
            }
        }
        Ok(())
    }

    fn fetch(&mut self, address: u64, size: u64) -> Result<Vec<u8>, Stop> {
        self.read(address, size).map_err(|_| self.out_of_bounds("reads", address, size))
    }

    fn store(&mut self, address: u64, bytes: &[u8], is_dma: bool) -> Result<(), Stop> {
        let size = bytes.len() as u64;
        if let Some(problem) = self.script.scope.overrun(address, size) {
            return Err(self.failure(format!("the script {problem}")));
        } else if self.write(address, bytes).is_err() {
            return Err(self.out_of_bounds("writes", address, size));
        }
        if let Some(caches) = self.platform().caches().filter(|_| is_dma) {
            caches.snoop_write(address..address + size);
        }
        Ok(())
    }

    fn out_of_bounds(&self, verb: &str, address: u64, size: u64) -> Stop {
        let place = self.describe(address);
        let why = match self.run.bus.borrow().register_at(address) {
            Some(_) => "which is a register and not memory: `expect_writes` checks those",
            None => "where there are not so many",
        };
        self.failure(format!("the script {verb} {size} bytes at {place}, {why}"))
    }

    pub(super) fn compare(&mut self, field: &Field) -> Result<(), Stop> {
        let (address, expected) = (self.evaluate(&field.address)?, self.bytes_of(&field.data)?);
        let found = self.fetch(address, expected.len() as u64)?;
        let (size, is_big_endian) = match field.data {
            Data::Integers(format, _) => (format.size, format.is_big_endian),
            Data::Bytes(_) => (1, true),
        };
        let mut pairs = expected.chunks(size).zip(found.chunks(size)).enumerate();
        let Some((index, pair)) = pairs.find(|(_, (expected, found))| expected != found) else {
            return Ok(());
        };
        let [expected, found] = [pair.0, pair.1].map(|bytes| from_bytes(bytes, is_big_endian));
        let (key, place) = (&field.key, self.describe(address + (index * size) as u64));
        Err(self
            .failure(format!("\"{key}\": expected {expected:#x} at {place}, but found {found:#x}")))
    }

    /// An address in the script's terms, if it has any for it.
    pub fn describe(&self, address: u64) -> String {
        // The padding after a buffer goes by its name too.
        let is_near =
            |it: &&Buffer| (it.addresses.start..it.addresses.end + NEAR).contains(&address);
        if let Some((device, offset)) = self.run.bus.borrow().register_at(address) {
            self.script.devices[device].register_name(offset)
        } else if let Some(buffer) = self.script.buffers.iter().rfind(is_near) {
            format!("{}+{:#x}", buffer.name, address - buffer.addresses.start)
        } else {
            format!("{address:#x}")
        }
    }
}
