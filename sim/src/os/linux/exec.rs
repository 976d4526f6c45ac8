//! Starts a process: its segments, and a stack with arguments, environment and auxiliary vector.

use std::sync::Arc;

use bytesize::ByteSize;

use super::Kernel;
use super::abi::Abi;
use super::address_space::{AddressSpace, STACK_GAP, STACK_SIZE, whole_pages};
use super::files::{Files, PROGRAM_FOLDER};
use super::identity::{Identity, OWNER};
use super::libraries;
use super::residence;
use super::tasks::Tasks;
use super::time::{Clock, TICKS_PER_SECOND};
use crate::loader::{Image, Start, Target};
use crate::memory::{Memory, PAGE_SIZE, Protection};
use crate::os::paging::Pager;
use crate::os::scheduler::Schedule;
use crate::{LoadError, Machine, Module, Options, Program};

const AT_NULL: u64 = 0;
const AT_PHDR: u64 = 3;
const AT_PHENT: u64 = 4;
const AT_PHNUM: u64 = 5;
const AT_PAGESZ: u64 = 6;
const AT_BASE: u64 = 7;
const AT_FLAGS: u64 = 8;
const AT_ENTRY: u64 = 9;
const AT_UID: u64 = 11;
const AT_EUID: u64 = 12;
const AT_GID: u64 = 13;
const AT_EGID: u64 = 14;
const AT_PLATFORM: u64 = 15;
pub const AT_HWCAP: u64 = 16;
const AT_CLKTCK: u64 = 17;
const AT_SECURE: u64 = 23;
const AT_RANDOM: u64 = 25;
pub const AT_HWCAP2: u64 = 26;
const AT_EXECFN: u64 = 31;

/// Linux lets arguments and environment fill a quarter of the stack.
pub const ARGUMENT_LIMIT: u64 = STACK_SIZE / 4;

/// What a process is told about its processor.
#[derive(Clone)]
pub struct Hardware {
    pub platform: &'static str,
    /// The auxiliary vector's entries for this instruction set.
    pub auxiliary: Vec<(u64, u64)>,
    /// What `/proc/cpuinfo` says of each processor after its number, and then of the machine.
    pub description: [String; 2],
}

impl Hardware {
    pub fn description(&self, processors: usize) -> String {
        let [each, machine] = &self.description;
        (0..processors).map(|number| format!("processor\t: {number}\n{each}")).collect::<String>()
            + machine
    }
}

/// What a program is given, each string without its final zero.
pub struct Invocation {
    pub arguments: Vec<Vec<u8>>,
    pub environment: Vec<Vec<u8>>,
}

/// How the process began, which `/proc` remembers.
#[derive(Clone)]
pub struct Launch {
    pub target: Target,
    pub start: Start,
    /// Whether a pointer to a function leads to a descriptor of it.
    pub has_descriptors: bool,
    pub abi: &'static Abi,
    pub hardware: Hardware,
    pub name: String,
    pub executable: Arc<Vec<u8>>,
    /// What starts a dynamic program.
    pub loader: Option<Module>,
    /// Each string ends in a zero.
    pub arguments: Vec<u8>,
    pub environment: Vec<u8>,
    pub auxiliary: Vec<u8>,
    /// The first stack pointer, which points at `argc`.
    pub stack_pointer: u64,
}

impl Kernel {
    pub(super) fn exec(
        abi: &'static Abi,
        hardware: Hardware,
        program: &Program,
        machine: &Machine,
        options: &Options,
    ) -> Result<(Self, Memory), LoadError> {
        let (mut memory, mut identity) = (Memory::new(options.limits.memory), Identity::new());
        let pager = Pager::start(&mut memory, machine, options)?;
        let mut files = Files::new(program, options)?;
        let arguments = [&[program.name().into()], &options.arguments[..]].concat();
        let invocation = Invocation { arguments, environment: options.environment.clone() };
        let (launch, space) =
            load(abi, hardware, program, &invocation, (&mut files, &mut identity, &mut memory))?;
        let (costs, megahertz) = (machine.spec.system.clone(), machine.megahertz());
        let kernel = Self {
            loaded: Vec::from_iter(launch.loader.clone()),
            launch,
            space,
            files,
            tasks: Tasks::new(program.name()),
            schedule: Schedule::new(options.processors(), &costs, megahertz),
            waiters: Default::default(),
            programs: Default::default(),
            clock: Clock { megahertz },
            identity,
            costs,
            pager,
            most: options.limits,
            notes: Vec::new(),
        };
        Ok((kernel, memory))
    }

    /// Starts another program in the running process, whose address space is empty.
    pub(super) fn load_program(
        &mut self,
        program: &Program,
        invocation: &Invocation,
        memory: &mut Memory,
    ) -> Result<(), LoadError> {
        let Self { launch, space, files, identity, loaded, .. } = self;
        files.origin.clone_from(&program.linking.folder);
        (*launch, *space) = load(
            launch.abi,
            launch.hardware.clone(),
            program,
            invocation,
            (files, identity, memory),
        )?;
        loaded.extend(launch.loader.clone());
        Ok(())
    }
}

fn load(
    abi: &'static Abi,
    hardware: Hardware,
    program: &Program,
    invocation: &Invocation,
    (files, identity, memory): (&mut Files, &mut Identity, &mut Memory),
) -> Result<(Launch, AddressSpace), LoadError> {
    let refuse = |problem: String| LoadError::about(program.name(), problem);
    let (space, loader) = map_image(abi, program, files, memory).map_err(refuse)?;
    let mut random = [0; 16];
    identity.fill_with_random(&mut random);
    let mut launch = Launch {
        target: program.image.target,
        start: program.image.start,
        has_descriptors: program.image.descriptor.is_some(),
        abi,
        hardware,
        name: program.name().into(),
        executable: Arc::clone(&program.image.bytes),
        loader,
        arguments: terminated(&invocation.arguments)?,
        environment: terminated(&invocation.environment)?,
        auxiliary: Vec::new(),
        stack_pointer: 0,
    };
    let stack = launch.build_stack(program, &random)?;
    memory.poke(launch.stack_pointer, &stack).map_err(|_| refuse(TOO_LARGE.into()))?;
    residence::back_image(program, memory);
    launch.loader.iter().for_each(|it| residence::back_image(&it.program, memory));
    memory.preload(whole_pages(launch.stack_pointer..abi.user_end));
    Ok((launch, space))
}

const TOO_LARGE: &str = "needs more memory than a guest may have: raise --max-memory";

/// Maps `program`, and its loader if it names one.
fn map_image(
    abi: &Abi,
    program: &Program,
    files: &mut Files,
    memory: &mut Memory,
) -> Result<(AddressSpace, Option<Module>), String> {
    let image = &program.image;
    let stack = abi.user_end - STACK_SIZE..abi.user_end;
    if let Some(high) = image.segments.iter().find(|segment| segment.addresses.end > stack.start) {
        return Err(format!(
            "has a segment of {} at {:#x}, but a program must end below the stack at {:#x}: make \
             it smaller or link it lower",
            ByteSize(high.addresses.end - high.addresses.start),
            high.addresses.start,
            stack.start,
        ));
    }
    let end = image.segments.iter().map(|segment| segment.addresses.end).max().unwrap_or(0);
    let start = image.segments.iter().map(|segment| segment.addresses.start).min().unwrap_or(0);
    let space = AddressSpace::new(whole_pages(start..end), stack.clone(), image.executable_data);
    let open = |path| libraries::open_loader(program, path, files, end..stack.end - STACK_GAP);
    // A Mach-O program is linked by its own system.
    let loader = program
        .linking
        .loader
        .as_deref()
        .filter(|_| !image.target.is_darwin())
        .map(open)
        .transpose()?;
    let images = std::iter::once(image).chain(loader.iter().map(|it| &it.program.image));
    for (image, segment) in
        images.flat_map(|image| image.segments.iter().map(move |it| (image, it)))
    {
        // Where two segments share a page, the later one's protection holds, as on Linux.
        memory.protect(whole_pages(segment.addresses.clone()), space.widen(segment.protection));
        let contents = &image.bytes[segment.contents.clone()];
        memory.poke(segment.addresses.start, contents).map_err(|_| TOO_LARGE)?;
    }
    memory.map(stack, Protection { execute: image.executable_stack, ..Protection::DATA });
    Ok((space, loader))
}

/// Joins C strings.
fn terminated<'a>(strings: impl IntoIterator<Item = &'a Vec<u8>>) -> Result<Vec<u8>, LoadError> {
    let mut joined = Vec::new();
    for string in strings {
        if string.contains(&0) {
            let shown = string.escape_ascii();
            return Err(LoadError(format!("\"{shown}\" cannot be passed: remove its zero byte")));
        }
        joined.extend(string.iter().chain(&[0]));
    }
    Ok(joined)
}

impl Launch {
    /// The path that the guest knows its own file by.
    pub fn path(&self) -> String {
        format!("{PROGRAM_FOLDER}/{}", self.name)
    }

    /// The image whose entry point runs first.
    pub fn starter<'a>(&'a self, program: &'a Program) -> &'a Image {
        &self.loader.as_ref().map_or(program, |loader| &loader.program).image
    }

    /// Returns the top of the stack, from `stack_pointer` up.
    fn build_stack(&mut self, program: &Program, random: &[u8]) -> Result<Vec<u8>, LoadError> {
        let abi = self.abi;
        let (platform, path) = (format!("{}\0", self.hardware.platform), self.path() + "\0");
        let strings =
            [random, platform.as_bytes(), &self.arguments, &self.environment, path.as_bytes()];
        let size: usize = strings.iter().map(|part| part.len()).sum();
        let count = |list: &[u8]| list.iter().filter(|&&byte| byte == 0).count();
        let pointers = abi.word * (count(&self.arguments) + count(&self.environment));
        if (size + pointers) as u64 > ARGUMENT_LIMIT {
            return Err(LoadError(format!(
                "the arguments and environment are over the limit of {}: pass them in a file",
                ByteSize(ARGUMENT_LIMIT)
            )));
        }
        let mut next = abi.user_end - (size + abi.word) as u64;
        let [random_at, platform_at, arguments_at, environment_at, path_at] = strings.map(|part| {
            next += part.len() as u64;
            next - part.len() as u64
        });

        let mut auxiliary = self.hardware.auxiliary.clone();
        auxiliary.extend([(AT_PAGESZ, PAGE_SIZE), (AT_CLKTCK, TICKS_PER_SECOND)]);
        if let Start::Executable { headers, header_size, header_count } = program.image.start {
            auxiliary.extend([(AT_PHDR, headers), (AT_PHENT, header_size)]);
            auxiliary.push((AT_PHNUM, header_count));
        }
        let base = self.loader.as_ref().map_or(0, |loader| loader.program.slide());
        auxiliary.extend([(AT_BASE, base), (AT_FLAGS, 0), (AT_ENTRY, program.image.entry)]);
        auxiliary.extend([AT_UID, AT_EUID, AT_GID, AT_EGID].map(|key| (key, OWNER)));
        auxiliary.extend([(AT_SECURE, 0), (AT_RANDOM, random_at), (AT_EXECFN, path_at)]);
        auxiliary.extend([(AT_PLATFORM, platform_at), (AT_NULL, 0)]);
        let words = auxiliary.into_iter().flat_map(|(key, value)| [key, value]);
        self.auxiliary = abi.encode(words.map(|word| (word, abi.word)));

        let mut words = vec![count(&self.arguments) as u64];
        for (list, mut at) in [(&self.arguments, arguments_at), (&self.environment, environment_at)]
        {
            for string in list.split_inclusive(|&byte| byte == 0) {
                words.push(at);
                at += string.len() as u64;
            }
            words.push(0);
        }
        let mut stack = abi.encode(words.into_iter().map(|word| (word, abi.word)));
        stack.extend(&self.auxiliary);
        self.stack_pointer = (random_at - stack.len() as u64) & !15;
        stack.resize((random_at - self.stack_pointer) as usize, 0);
        stack.extend(strings.concat());
        Ok(stack)
    }
}
