//! Devices, which answer for addresses where no memory is mapped.
//!
//! Only an access that memory has refused comes here, so ordinary loads and stores pay nothing.
//! Whatever a device answers is timed as uncached and guarded.

#[cfg(test)]
mod bench;
#[cfg(test)]
mod tests;

use porbeagle_isa::bus::Denied;

use super::{Action, Port};
use crate::memory::{Access, Reason, Refusal};

/// The registers of all the devices on a machine. Bytes are in the order of their addresses.
///
/// x86's I/O ports are the addresses from [`porbeagle_isa::x86::PORT_SPACE`] on.
pub trait Devices {
    /// Whether a register lies at `address`. Only an access that starts at one is passed on.
    fn covers(&self, address: u64) -> bool;

    /// One load, which the instruction at address `instruction` makes.
    fn read(&mut self, address: u64, bytes: &mut [u8], instruction: u64) -> Answer;

    /// One store.
    fn write(&mut self, address: u64, bytes: &[u8], instruction: u64) -> Answer;

    /// Says whether the accesses from now on lie in the recorded part of the run, as they do at first.
    fn set_recorded(&mut self, _: bool) {}
}

/// What a device made of an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Done,
    /// Done, and the system gets an `Exception::Alarm` before the next instruction. The alarm that
    /// it has set stays set.
    Alarm,
    /// The instruction traps with `Trap::Memory`, as though nothing were mapped there.
    Refused,
}

pub(super) struct Attached {
    devices: Box<dyn Devices>,
    /// The running block's address, and each of its instructions' distance from that.
    block: u64,
    offsets: Vec<u16>,
    is_recorded: bool,
    wants_alarm: bool,
}

impl Port {
    /// Replaces the devices, if there were any.
    pub fn attach_devices(&mut self, devices: Box<dyn Devices>) {
        let attached = Attached {
            devices,
            block: 0,
            offsets: Vec::new(),
            is_recorded: true,
            wants_alarm: false,
        };
        self.devices = Some(Box::new(attached));
    }

    /// Tells any devices where the instructions of the block that is about to run are.
    #[inline(always)]
    pub(super) fn locate_block(&mut self, address: u64, offsets: &[u16], is_recorded: bool) {
        if let Some(attached) = &mut self.devices {
            attached.block = address;
            offsets.clone_into(&mut attached.offsets);
            if std::mem::replace(&mut attached.is_recorded, is_recorded) != is_recorded {
                attached.devices.set_recorded(is_recorded);
            }
        }
    }

    /// Whether a device has answered [`Answer::Alarm`], and the system has yet to hear of it.
    pub(super) fn has_device_alarm(&self) -> bool {
        self.devices.as_ref().is_some_and(|attached| attached.wants_alarm)
    }

    pub(super) fn take_device_alarm(&mut self) -> bool {
        self.devices.as_mut().is_some_and(|attached| std::mem::take(&mut attached.wants_alarm))
    }

    #[inline(always)]
    pub(super) fn is_device(&self, address: u64) -> bool {
        self.devices.as_ref().is_some_and(|attached| attached.devices.covers(address))
    }

    /// Offers the devices a load that memory has refused.
    pub(super) fn read_device(
        &mut self,
        address: u64,
        bytes: &mut [u8],
        refusal: Refusal,
    ) -> Result<Action, Denied> {
        self.offer(address, refusal, |devices, at| devices.read(address, bytes, at))?;
        Ok(Action::DeviceRead)
    }

    /// The same for a store. There is no line for `dcbz` to claim (MPC7400 User's Manual, 3-42).
    pub(super) fn write_device(
        &mut self,
        address: u64,
        bytes: &[u8],
        action: Action,
        refusal: Refusal,
    ) -> Result<Action, Denied> {
        if action == Action::ZeroLine {
            self.refuse_device(address, Access::Write)?;
        }
        self.offer(address, refusal, |devices, at| devices.write(address, bytes, at))?;
        Ok(Action::DeviceWrite)
    }

    /// Denies an access that only cached memory can take, if it is to a device.
    #[inline(always)]
    pub(super) fn refuse_device(&mut self, address: u64, access: Access) -> Result<(), Denied> {
        if self.is_device(address) {
            return self.remember(Err(Refusal { address, access, reason: Reason::Uncached }));
        }
        Ok(())
    }

    fn offer(
        &mut self,
        address: u64,
        refusal: Refusal,
        access: impl FnOnce(&mut dyn Devices, u64) -> Answer,
    ) -> Result<(), Denied> {
        let is_theirs = refusal.reason == Reason::Unmapped && self.is_device(address);
        let Some(attached) = self.devices.as_mut().filter(|_| is_theirs) else {
            return self.remember(Err(refusal));
        };
        let offset = attached.offsets.get(self.index).copied().unwrap_or(0);
        match access(&mut *attached.devices, attached.block + u64::from(offset)) {
            Answer::Done => {}
            Answer::Alarm => (attached.wants_alarm, self.stops_block) = (true, true),
            Answer::Refused => return self.remember(Err(refusal)),
        }
        Ok(())
    }
}
