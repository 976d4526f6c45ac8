//! New threads, processes and programs.

use super::{Belongings, Process, Status};
use crate::engine::Space;
use crate::os::linux::errno::*;
use crate::os::linux::signals::{LAST, SIGCHLD};
use crate::os::linux::waits::Awaited;
use crate::os::linux::{Call, Failure, Kernel, Outcome, require};
use crate::os::scheduler::ThreadId;
use crate::trace::RunEnd;

const EXIT_SIGNAL: u64 = 0xff;
const CLONE_VM: u64 = 0x100;
const CLONE_FS: u64 = 0x200;
const CLONE_FILES: u64 = 0x400;
const CLONE_SIGHAND: u64 = 0x800;
const CLONE_VFORK: u64 = 0x4000;
const CLONE_THREAD: u64 = 0x1_0000;
const CLONE_SYSVSEM: u64 = 0x4_0000;
const CLONE_SETTLS: u64 = 0x8_0000;
const CLONE_PARENT_SETTID: u64 = 0x10_0000;
const CLONE_CHILD_CLEARTID: u64 = 0x20_0000;
const CLONE_DETACHED: u64 = 0x40_0000;
const CLONE_CHILD_SETTID: u64 = 0x100_0000;

/// The flags that do not bear on what is shared.
const DETAILS: u64 = EXIT_SIGNAL
    | CLONE_SYSVSEM
    | CLONE_SETTLS
    | CLONE_PARENT_SETTID
    | CLONE_CHILD_CLEARTID
    | CLONE_DETACHED
    | CLONE_CHILD_SETTID;
const AS_THREAD: u64 = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
const AS_VFORK: u64 = CLONE_VM | CLONE_VFORK;

/// The arguments of `clone`.
#[derive(Clone, Copy, Default)]
pub struct Cloning {
    pub flags: u64,
    pub stack: u64,
    pub parent_id_at: u64,
    pub child_id_at: u64,
    pub tls: u64,
}

impl Cloning {
    pub const FORK: Self =
        Self { flags: SIGCHLD as u64, stack: 0, parent_id_at: 0, child_id_at: 0, tls: 0 };
    pub const VFORK: Self = Self { flags: AS_VFORK | SIGCHLD as u64, ..Self::FORK };
}

/// A thread that lacks only its registers.
pub struct Newborn {
    pub thread: ThreadId,
    /// Absent if it carries on from its parent's.
    pub stack: Option<u64>,
    pub tls: Option<u64>,
}

impl Call<'_> {
    pub fn clone_task(
        &mut self,
        Cloning { flags, stack, parent_id_at, child_id_at, tls }: Cloning,
    ) -> Outcome {
        let (flags, has) = (flags & 0xffff_ffff, |flag| flags & flag != 0);
        if let Some(resumed) = self.resumed {
            // Only the child can end this wait, whatever signals come.
            let child = self.kernel.tasks.processes.get(&resumed.progress);
            let is_lent = child.is_some_and(|child| child.lender.is_some());
            return if is_lent {
                Err(self.block(Awaited::Borrower, None))
            } else {
                Ok(resumed.progress)
            };
        }
        let sharing = flags & !DETAILS;
        if ![AS_THREAD, AS_VFORK, CLONE_VFORK, 0].contains(&sharing) {
            return Err(Failure::NotSimulated(format!("`clone` with the flags {flags:#x}")));
        }
        require(flags & EXIT_SIGNAL <= LAST.into(), EINVAL)?;
        let tasks = &self.kernel.tasks;
        let crate::Limits { threads, processes, .. } = self.kernel.most;
        let reached = if tasks.threads.len() >= threads {
            Some((threads, "threads"))
        } else {
            (!has(CLONE_THREAD) && tasks.processes.len() >= processes)
                .then_some((processes, "processes"))
        };
        if let Some((limit, what)) = reached {
            let message = format!(
                "A run may have at most {limit} {what} at once, so `clone` failed with EAGAIN. Raise that with --max-{what}."
            );
            self.kernel.note(message, self.address);
            return Err(EAGAIN.into());
        }
        let (id, parent, mut process) = (tasks.next_id(), tasks.running, tasks.resident);
        if has(CLONE_PARENT_SETTID) {
            self.user.put(parent_id_at, &[(id, 4)])?;
        }
        if !has(CLONE_THREAD) {
            self.add_process(flags);
            process = id;
        }
        let tasks = &mut self.kernel.tasks;
        let (own, space) = (tasks.current(), tasks.processes[&process].space);
        let (name, policy, mask) = (own.name.clone(), own.policy, own.signals.blocked);
        let alternate_stack = own.signals.alternate_stack.filter(|_| !has(CLONE_THREAD));
        let (number, child) = tasks.add_thread(process);
        (child.name, child.policy) = (name, policy);
        (child.signals.blocked, child.signals.alternate_stack) = (mask, alternate_stack);
        child.id_wanted_at = if has(CLONE_CHILD_SETTID) { child_id_at } else { 0 };
        child.id_cleared_at = if has(CLONE_CHILD_CLEARTID) { child_id_at } else { 0 };
        // It cannot start before the call that makes it is over.
        let start = self.now.saturating_add(self.kernel.costs.call);
        self.kernel.schedule.add(number, Some(parent), space, start);
        let (stack, tls) = (Some(stack).filter(|&it| it != 0), has(CLONE_SETTLS).then_some(tls));
        self.newborn = Some(Newborn { thread: number, stack, tls });
        self.extra_cycles += if has(CLONE_THREAD) {
            self.kernel.costs.new_thread
        } else {
            self.kernel.costs.new_process
        };
        self.progress = id;
        if has(CLONE_VFORK) { Err(self.block(Awaited::Borrower, None)) } else { Ok(id) }
    }

    fn add_process(&mut self, flags: u64) {
        let Kernel { tasks, launch, space: layout, files, identity, .. } = &mut *self.kernel;
        let mut space = tasks.own_process().space;
        if flags & CLONE_VM == 0 {
            space = tasks.new_space(space.program);
            self.user.memory.fork_into(space.id);
        }
        let belongings = Belongings {
            launch: launch.clone(),
            space: layout.clone(),
            files: files.copy(),
            limits: identity.limits,
        };
        let parent = tasks.own_process();
        let child = Process {
            actions: parent.actions.clone(),
            exit_signal: (flags & EXIT_SIGNAL) as u8,
            lender: (flags & CLONE_VFORK != 0).then_some(tasks.running),
            belongings: Some(Box::new(belongings)),
            ..Process::new(tasks.resident, parent.group, parent.session, space)
        };
        tasks.processes.insert(tasks.next_id(), child);
    }
}

impl Kernel {
    /// Leaves the running thread alone in its process, which moves to `space` for a new program.
    pub fn renew_process(&mut self, name: &str, space: Space, now: u64) {
        let (running, id) = (self.tasks.running, self.tasks.resident);
        let others =
            self.tasks.own_process().threads.clone().into_iter().filter(|&it| it != running);
        others.for_each(|thread| self.end_thread(thread, RunEnd::Exited, now));
        self.leave_space(space, now);
        self.schedule.set_space(running, space);
        self.files.descriptors.close_for_exec();
        let process = self.tasks.own_process_mut();
        process.actions.forget_handlers();
        process.timers.forget_created();
        let thread = self.tasks.current_mut();
        (thread.id, thread.id_cleared_at, thread.signals.alternate_stack) = (id, 0, None);
        thread.rename(name.as_bytes());
        self.tasks.changed.push(running);
    }

    /// Gives the process's address space back to its lender, or else frees it.
    pub(super) fn leave_space(&mut self, next: Space, now: u64) {
        let (id, process) = (self.tasks.resident, self.tasks.own_process_mut());
        let (left, lender) = (std::mem::replace(&mut process.space, next), process.lender.take());
        lender.into_iter().for_each(|thread| self.schedule.wake(thread, now));
        let others = self
            .tasks
            .processes
            .iter()
            .filter(|(other, it)| **other != id && it.status == Status::Alive);
        if others.into_iter().all(|(_, other)| other.space != left) {
            self.tasks.dead_spaces.push(left.id);
        }
    }
}
