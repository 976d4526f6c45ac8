//! What a service can do. [`super::flow`] adds calls of guest code, [`super::stubs`] new functions
//! and [`super::events`] timers and interrupts.

use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::devices::Bus;
use super::events::Events;
use super::flow::{Frame, Stop};
use super::heap::Heap;
use super::link::Image;
use super::marks::Marks;
use super::processor::{Cpu, Seat};
use super::script::{Context, Expression, Script, Time};
use super::steps::Progress;
use super::stubs::Handler;
use super::symbols::readable;
use super::watchdog::Watchdog;
use crate::engine::{Platform, Work};
use crate::memory::{Access, Memory, PAGE_SIZE};
use crate::os::convention::{Arguments, Convention, Kind, from_bytes, to_bytes};
use crate::{Journalling, Machine, Note, Options, Streams};

/// A driver that provokes more notes than this has made its point.
const NOTE_LIMIT: usize = 50;

/// The longest C string that is read.
const STRING_LIMIT: usize = 1 << 16;

/// All that changes during a replay.
pub struct Run {
    pub machine: Machine,
    pub options: Options,
    pub frames: Vec<Frame>,
    pub stubs: Vec<(Rc<str>, Handler)>,
    pub variables: Vec<Option<u64>>,
    pub wide_result: u64,
    /// Whether an alarm has found the guest about to return to the host.
    pub is_returning: bool,
    pub heap: Heap,
    pub bus: Rc<RefCell<Bus>>,
    pub events: Events,
    pub marks: Marks,
    pub progress: Progress,
    pub watchdog: Watchdog,
    pub notes: Vec<Note>,
    pub states: FxHashMap<TypeId, Box<dyn Any>>,
}

/// The emulated kernel, while it has the processor.
pub struct Kernel<'a> {
    /// The buffers and devices, among the rest.
    pub script: &'a Script,
    /// The drivers and their imports.
    pub image: &'a Image,
    pub(super) run: &'a mut Run,
    pub(super) seat: Seat<'a>,
}

/// Arguments and registers.
impl Kernel<'_> {
    pub fn convention(&self) -> Convention {
        self.image.convention
    }

    /// The bytes in a pointer.
    pub fn word_size(&self) -> u64 {
        self.convention().word() as u64
    }

    /// The first arguments, if they are all words. Read them before any call of guest code. Of an
    /// `int`, only the low 32 bits mean anything.
    pub fn arguments<const N: usize>(&mut self) -> [u64; N] {
        let mut list = self.argument_list(false);
        std::array::from_fn(|_| self.next(&mut list, Kind::Word))
    }

    /// For [`Self::next`]. `is_variadic` says that the function's prototype ends in `...`.
    pub fn argument_list(&mut self, is_variadic: bool) -> Arguments {
        Arguments::of_call(self.image.convention, self.seat.parts().0, is_variadic)
    }

    /// The same for a `va_list` that was passed as the argument `list`.
    pub fn va_list(&mut self, list: u64) -> Arguments {
        Arguments::of_list(self.image.convention, self.memory(), list)
    }

    pub fn next(&mut self, list: &mut Arguments, kind: Kind) -> u64 {
        list.next(kind, self.memory())
    }

    /// The result of the guest's function that returned last, if that has 64 bits.
    pub fn wide_result(&self) -> u64 {
        self.run.wide_result
    }

    /// The symbol of the stub that is being served.
    pub fn service_name(&self) -> Option<Rc<str>> {
        let mut frames = self.run.frames.iter().rev();
        match frames.find(|frame| !matches!(frame, Frame::Host(_)))? {
            Frame::Stub(index) => Some(Rc::clone(&self.run.stubs[*index].0)),
            _ => None,
        }
    }

    /// The registers, to prepare the machine or to allow and forbid interrupts.
    pub fn cpu(&mut self) -> Cpu<'_> {
        self.seat.cpu()
    }

    pub fn platform(&mut self) -> &mut dyn Platform {
        self.seat.platform()
    }

    pub fn machine(&self) -> &Machine {
        &self.run.machine
    }
}

/// Memory. None of this costs time or touches the caches, and a device's registers are not memory.
impl Kernel<'_> {
    pub fn memory(&mut self) -> &mut Memory {
        self.seat.parts().1
    }

    pub fn read(&mut self, address: u64, size: u64) -> Result<Vec<u8>, Stop> {
        self.memory().check(address, size as usize, Access::Read)?;
        let mut bytes = vec![0; size as usize];
        self.memory().peek(address, &mut bytes);
        Ok(bytes)
    }

    pub fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        Ok(self.memory().write(address, bytes)?)
    }

    /// An unsigned integer of `size` bytes, in the guest's byte order.
    pub fn integer(&mut self, address: u64, size: usize) -> Result<u64, Stop> {
        let mut bytes = [0; 8];
        self.memory().read(address, &mut bytes[..size])?;
        Ok(from_bytes(&bytes[..size], self.convention().is_big_endian()))
    }

    pub fn set_integer(&mut self, address: u64, size: usize, value: u64) -> Result<(), Stop> {
        self.write(address, &to_bytes(value, size, self.convention().is_big_endian())[..size])
    }

    /// A pointer or a `long`.
    pub fn word(&mut self, address: u64) -> Result<u64, Stop> {
        self.integer(address, self.convention().word())
    }

    pub fn set_word(&mut self, address: u64, value: u64) -> Result<(), Stop> {
        self.set_integer(address, self.convention().word(), value)
    }

    /// A C string, without its zero, and cut short at 64 KiB.
    pub fn string(&mut self, address: u64) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::new();
        while bytes.len() < STRING_LIMIT {
            match self.integer(address.wrapping_add(bytes.len() as u64), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    /// Zeroed memory, aligned to its size up to a page, and at least to `alignment`. It is absent
    /// once the heap's 768 MiB are used up.
    pub fn allocate(&mut self, size: u64, alignment: u64) -> Option<u64> {
        let (address, is_used) = self.run.heap.allocate(size, alignment)?;
        if is_used && size >= PAGE_SIZE {
            self.memory().discard(address..address + size.next_multiple_of(PAGE_SIZE));
        } else if is_used {
            self.write(address, &[0; PAGE_SIZE as usize][..size as usize]).ok()?;
        }
        Some(address)
    }

    /// The size of a block that has not been freed.
    pub fn allocated_size(&self, address: u64) -> Option<u64> {
        self.run.heap.size_of(address)
    }

    /// Does nothing with a null pointer, and ends the run for one that is no block's.
    pub fn free(&mut self, address: u64) -> Result<(), Stop> {
        if address != 0 && self.run.heap.free(address).is_none() {
            let why = "which was never allocated, or has been freed already";
            return Err(Stop::failed(format!(
                "the driver frees {}, {why}",
                self.describe(address)
            )));
        }
        Ok(())
    }
}

/// Time.
impl Kernel<'_> {
    /// Charges an estimate to a row that is named after the service.
    pub fn charge(&mut self, cycles: u64) {
        let name = self.service_name().map_or("work".into(), |name| readable(&name));
        self.charge_as(format!("kernel {name}"), cycles);
    }

    /// Charges a row, which is marked if the mark is set. A busy delay is such a row.
    pub fn charge_as(&mut self, label: String, cycles: u64) {
        if cycles > 0 {
            let marked = self.settle_marks();
            self.platform().charge(Work { label, cycles, marked });
        }
    }

    /// The guest's clock, in cycles.
    pub fn now(&mut self) -> u64 {
        self.platform().now()
    }

    pub fn nanoseconds(&mut self) -> u64 {
        (u128::from(self.now()) * 1000 / u128::from(self.machine().megahertz())) as u64
    }

    /// The cycles in a length of time, which is taken to be at most an hour.
    pub fn cycles_in(&self, nanoseconds: u64) -> u64 {
        self.cycles(Time::Nanoseconds(nanoseconds.min(3_600_000_000_000)))
    }

    pub fn cycles(&self, time: Time) -> u64 {
        time.cycles(self.machine().megahertz())
    }
}

/// State, names and messages.
impl Kernel<'_> {
    /// The state of a set of services, by its type.
    pub fn state<T: Any + Default>(&mut self) -> &mut T {
        let state =
            self.run.states.entry(TypeId::of::<T>()).or_insert_with(|| Box::new(T::default()));
        state.downcast_mut().expect("it is filed under its type")
    }

    /// What a set's `read` has returned, by its type.
    pub fn settings<T: Any + Send + Sync>(&self) -> Option<Arc<T>> {
        self.script.settings.iter().find_map(|settings| Arc::clone(settings).downcast().ok())
    }

    /// What a C pointer holds to a symbol of the drivers, or to an import that is supplied.
    pub fn symbol(&self, name: &str) -> Option<u64> {
        self.script.scope.symbols.first(name).map(|definition| definition.pointer)
    }

    /// Gives a value to a name that a set's `read` has declared.
    pub fn name(&mut self, name: &str, value: u64) {
        if let Some(&Expression::Variable(index)) = self.script.scope.names.get(name) {
            self.run.variables[index] = Some(value);
        }
    }

    /// A value of the script's, as it is now.
    pub fn evaluate(&mut self, expression: &Expression) -> Result<u64, Stop> {
        expression.evaluate(self)
    }

    /// Writes to the kernel's log, which is standard output.
    pub fn log(&mut self, bytes: &[u8]) {
        let Options { streams, journal, .. } = &self.run.options;
        match streams {
            Streams::Capture(buffer) => {
                buffer.lock().into_iter().for_each(|mut it| it.extend(bytes))
            }
            _ if matches!(journal, Journalling::Replay(_)) => {}
            _ => {
                streams.announce(1, bytes);
                // A driver cannot learn that nobody reads its log.
                let _ = std::io::stdout().write_all(bytes).and_then(|()| std::io::stdout().flush());
            }
        }
    }

    /// Tells the reader of the report something once, with the call at which it first applied.
    pub fn note(&mut self, message: String) {
        let notes = &self.run.notes;
        if notes.len() < NOTE_LIMIT && notes.iter().all(|note| note.message != message) {
            let is_drivers = |it: &u64| super::layout::DRIVERS.contains(it);
            let address = self.platform().stack().into_iter().find(is_drivers);
            self.run.notes.push(Note { message, address });
        }
    }
}

impl Context for Kernel<'_> {
    type Error = Stop;

    fn variable(&mut self, index: usize) -> Result<u64, Stop> {
        self.run.variables[index].ok_or_else(|| {
            let name = &self.script.scope.variables[index];
            self.failure(format!(
                "`{name}` is used before anything has given it a value: if an earlier call should \
                 have, `expect` will show whether it failed"
            ))
        })
    }

    fn stored(&mut self, address: u64) -> Result<u64, Stop> {
        self.word(address).map_err(|_| {
            self.failure(format!(
                "the script reads {}, which is not memory",
                self.describe(address)
            ))
        })
    }

    fn division_by_zero(&mut self) -> Stop {
        self.failure("a value divides by zero".into())
    }
}
