//! Dispatch groups: up to four IOPs and a branch, which are dispatched and completed together.

use super::completion::{Entries, Pool};
use super::fetch::{BUFFER_TO_ISSUE, DISPATCH_TO_ISSUE, FETCH_TO_ISSUE};
use super::iop::{Iop, Operation, Place, Work};
use super::issue::{Passage, QueueNeeds};
use super::{Pipeline, Question, Turn};
use crate::counts::SiteId;
use crate::timing::Stamp;
use crate::timing::pipelined::{Oracle, state};
use crate::{Cause, Stages};

const BRANCH_SLOT: usize = 4;

impl Place {
    /// Whether an instruction of so many `iops` can join a group that has filled `slots`.
    pub fn fits(self, slots: usize, iops: usize) -> bool {
        match self {
            Self::Anywhere | Self::Last => slots + iops <= BRANCH_SLOT,
            place => place == Self::Branch,
        }
    }

    pub fn closes_group(self) -> bool {
        !matches!(self, Self::Anywhere | Self::First)
    }
}

/// What is known of the latest group. It stays open if its block ends before it does.
#[derive(Clone, Default)]
pub struct Dispatcher {
    pub latest: Stamp,
    /// The slots that it has filled, or none if it is closed.
    slots: usize,
    /// The stores in those slots.
    pub stores: usize,
}

state!(Dispatcher { latest, slots, stores });

#[derive(Clone, Copy)]
struct Member<'a> {
    iop: &'a Iop,
    slot: usize,
    address: u64,
    index: u8,
    site: SiteId,
    fetched: Stamp,
    ends_instruction: bool,
}

impl Member<'_> {
    fn turn<'a>(&self, oracle: &'a mut dyn Oracle<Question>) -> Turn<'a> {
        let Self { address, index, site, fetched, .. } = *self;
        Turn { address, index, site, fetched, oracle }
    }
}

/// The members of the latest group that have not been timed yet.
pub struct Group<'a> {
    members: [Member<'a>; BRANCH_SLOT + 1],
    length: usize,
    /// When decode formed it, unless an earlier block did.
    formed: Option<Stamp>,
    /// The stages so far of an instruction that has more IOPs to come.
    begun: Option<Stages>,
    /// Whether the block's branch is taken.
    taken: bool,
}

impl Group<'_> {
    pub fn new(taken: bool) -> Self {
        let blank = Member {
            iop: &Iop::NOTHING,
            slot: 0,
            address: 0,
            index: 0,
            site: SiteId::default(),
            fetched: Stamp::default(),
            ends_instruction: false,
        };
        Self { members: [blank; BRANCH_SLOT + 1], length: 0, formed: None, begun: None, taken }
    }
}

impl Pipeline {
    /// Puts an instruction's IOPs in their slots, and times each group that this closes.
    pub(super) fn decode<'a>(
        &mut self,
        operation: &'a Operation,
        group: &mut Group<'a>,
        turn: &mut Turn,
    ) {
        let &Turn { address, index, site, fetched, .. } = &*turn;
        let (place, mut iops) = (operation.place, &*operation.iops);
        let fits = place.fits(self.dispatcher.slots, iops.len());
        // Decode does not wait to fill a group.
        if !fits || fetched.cycle() > group.formed.unwrap_or(self.dispatcher.latest).cycle() {
            self.close(group, turn.oracle);
        }
        if fetched.cause() != Cause::Fetch {
            self.starve_until(fetched, turn);
        }
        if operation.counted {
            let pieces = turn.ask(Question::Pieces, fetched).value() as usize;
            iops = &iops[..pieces.clamp(1, iops.len())];
        }
        for (number, iop) in iops.iter().enumerate() {
            if self.dispatcher.slots == BRANCH_SLOT && place != Place::Branch {
                self.close(group, turn.oracle);
            }
            if self.dispatcher.slots == 0 {
                let mut formed = fetched.because(Cause::Fetch).max(self.dispatcher.latest + 1);
                if place == Place::Microcoded && number == 0 {
                    formed =
                        formed.because(Cause::SlowOperation) + self.spec.timing.microcode.into();
                }
                group.formed = Some(formed);
            }
            let (slot, ends_instruction) = (self.dispatcher.slots, number + 1 == iops.len());
            group.members[group.length] =
                Member { iop, slot, address, index, site, fetched, ends_instruction };
            group.length += 1;
            self.dispatcher.slots += 1;
        }
        if place.closes_group() {
            self.close(group, turn.oracle);
        }
    }

    fn close(&mut self, group: &mut Group, oracle: &mut dyn Oracle<Question>) {
        self.run(group, oracle);
        (self.dispatcher.slots, self.dispatcher.stores) = (0, 0);
    }

    /// A group is dispatched once all that it needs is free. Returns what it then holds.
    fn dispatch(&mut self, members: &[Member], formed: Option<Stamp>) -> Entries {
        let (mut needs, mut queues) =
            (Pool::Groups.entries(formed.is_some().into()), QueueNeeds::default());
        let mut time = formed.unwrap_or(self.dispatcher.latest);
        for member in members {
            needs += member.iop.needs;
            time = time.max(self.units.entries_for(member.iop, member.slot, &mut queues));
        }
        self.dispatcher.latest = time.max(self.table.make_room(needs));
        let lead = self.spec.queues.fetched_groups;
        self.fetch.hold_until(self.dispatcher.latest.cycle().saturating_sub(lead));
        needs
    }

    /// Times the members so far. The wait for their completion is charged to the last to finish.
    pub(super) fn run(&mut self, group: &mut Group, oracle: &mut dyn Oracle<Question>) {
        let members = &group.members[..std::mem::take(&mut group.length)];
        let Some(closing) = members.last() else { return };
        let formed = group.formed.take();
        let held = self.dispatch(members, formed);

        let in_order = self.table.latest + formed.is_some().into();
        let mut passages = [Passage::default(); BRANCH_SLOT + 1];
        let (mut slowest, mut done) = (closing, Stamp::default());
        for (index, member) in members.iter().enumerate() {
            let turn = &mut member.turn(oracle);
            let mut passage = self.execute(member.iop, member.slot, in_order.max(done), turn);
            passage.inherit_pace(&passages[..index]);
            passages[index] = passage;
            if passage.done.cycle() > done.cycle() {
                (slowest, done) = (member, passage.done);
            }
        }
        let completed = in_order.max(done);
        self.account.charge(completed, &mut slowest.turn(oracle));
        self.table.add(held, completed);
        self.dispatcher.latest = self.dispatcher.latest.because(Cause::Throughput);

        for (member, passage) in members.iter().zip(&passages) {
            let stages = passage.added_to(group.begun.take(), member, completed);
            if member.ends_instruction {
                oracle.stages(stages);
            } else {
                group.begun = Some(stages);
            }
            if member.iop.work != Work::Compute || member.iop.blocks_dispatch {
                self.steer(member.iop, passage, group.taken, &mut member.turn(oracle));
            }
        }
    }

    /// Lets an IOP of the group that has just been timed redirect or hold up the front end.
    fn steer(&mut self, iop: &Iop, passage: &Passage, taken: bool, turn: &mut Turn) {
        let (after, branch) =
            (self.table.latest.because(Cause::Serialization) + 1, &self.spec.branch);
        let time = match iop.work {
            Work::Branch if turn.ask(Question::Mispredicted, passage.issued).value() != 0 => {
                passage.issued.because(Cause::Mispredict) + branch.mispredict.into()
            }
            Work::Branch if taken => {
                Stamp::new(self.fetch.time() + 1, Cause::Fetch) + branch.taken_bubble.into()
            }
            Work::Refetch => after + FETCH_TO_ISSUE,
            Work::VectorFloat if turn.ask(Question::Denormal, after).value() != 0 => {
                after.because(Cause::SlowOperation) + (self.vector_assist + FETCH_TO_ISSUE)
            }
            _ if iop.blocks_dispatch => {
                let next = after + DISPATCH_TO_ISSUE;
                self.dispatcher.latest = next.because(Cause::Throughput) - 1;
                return self.starve_until(next, turn);
            }
            _ => return,
        };
        self.redirect(time, turn);
    }
}

impl Passage {
    /// The stages of an instruction, from those of its `earlier` IOPs and this one.
    fn added_to(&self, earlier: Option<Stages>, member: &Member, completed: Stamp) -> Stages {
        let earlier = earlier.unwrap_or(Stages {
            address: member.address,
            fetched: member.fetched.cycle() - BUFFER_TO_ISSUE,
            dispatched: Some(self.dispatched - DISPATCH_TO_ISSUE),
            issued: Some(self.issued.cycle()),
            started: self.started(),
            ..Stages::default()
        });
        let finished = earlier.finished.max(self.finished());
        Stages { finished, completed: Some(completed.cycle()), ..earlier }
    }
}
