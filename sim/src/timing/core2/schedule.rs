//! The reservation station and the ports, as a table of the cycles to come.

use super::uop::{P015, Ports};
use crate::timing::pipelined::{State, Visitor};

/// One cycle: the ports that issue, then the ports that deliver a result, then the number of
/// micro-ops that leave the station.
type Cycle = u16;
const DELIVERS: u32 = 6;
const LEAVERS: u32 = 9;

#[derive(Clone)]
pub struct Schedule {
    /// A ring, whose length is a power of two. All outside `now..end` is empty.
    cycles: Vec<Cycle>,
    now: u64,
    end: u64,
    /// The micro-ops that issue from `now` on.
    waiting: usize,
    /// The same for each port that computes, in a byte.
    bound: u32,
}

/// One in the byte of each port that computes and issues in `cycle`.
#[inline(always)]
fn spread(cycle: Cycle) -> u32 {
    (u32::from(cycle & Cycle::from(P015)) * 0x4081) & 0x01_0101
}

impl Schedule {
    pub fn new(now: u64) -> Self {
        Self { cycles: vec![0; 512], now, end: now, waiting: 0, bound: 0 }
    }

    #[inline(always)]
    fn at(&mut self, cycle: u64) -> &mut Cycle {
        let place = cycle as usize & (self.cycles.len() - 1);
        &mut self.cycles[place]
    }

    #[inline(always)]
    fn pass_cycle(&mut self) {
        let cycle = std::mem::take(self.at(self.now));
        self.waiting -= usize::from(cycle >> LEAVERS);
        self.bound -= spread(cycle);
        self.now += 1;
    }

    /// Forgets all before `cycle`.
    #[inline(always)]
    pub fn advance_to(&mut self, cycle: u64) {
        while self.now < cycle.min(self.end) {
            self.pass_cycle();
        }
        self.now = cycle;
    }

    #[inline(always)]
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Advances to the first cycle in which at most `count` micro-ops are waiting, and returns it.
    #[inline(always)]
    pub fn drain_to(&mut self, count: usize) -> u64 {
        while self.waiting > count {
            self.pass_cycle();
        }
        self.now
    }

    #[cold]
    fn grow(&mut self, until: u64) {
        let length = ((until - self.now) as usize + 1).next_power_of_two();
        let mut cycles = vec![0; length];
        for cycle in self.now..self.end {
            cycles[cycle as usize % length] = *self.at(cycle);
        }
        self.cycles = cycles;
    }

    #[inline(always)]
    fn reach(&mut self, cycle: u64) {
        if cycle - self.now >= self.cycles.len() as u64 {
            self.grow(cycle);
        }
    }

    /// Renaming binds a micro-op to the one of its computing ports for which the fewest are waiting.
    /// It cannot change to another that turns out to be free first.
    #[inline(always)]
    pub fn bind(&self, ports: Ports) -> Ports {
        let rank = |n: u32| {
            let is_barred = u32::from(!ports >> n & 1);
            is_barred << 16 | (self.bound >> (8 * n) & 0xff) << 8 | 1 << n
        };
        rank(0).min(rank(1)).min(rank(2)) as Ports & ports | ports & !P015
    }

    /// Books the first cycle from `ready` on in which one of `ports` is free, and can deliver a
    /// result `latency` later: each delivers only one in a cycle.
    #[inline(always)]
    pub fn book(&mut self, ports: Ports, ready: u64, latency: u64) -> u64 {
        let mut cycle = ready;
        loop {
            self.reach(cycle + latency);
            let delivering = *self.at(cycle + latency) >> DELIVERS & Cycle::from(P015);
            let free = Cycle::from(ports) & !(*self.at(cycle) | delivering);
            if free != 0 {
                let port = free & free.wrapping_neg();
                *self.at(cycle) += port + (1 << LEAVERS);
                *self.at(cycle + latency) |= (port & Cycle::from(P015)) << DELIVERS;
                self.end = self.end.max(cycle + latency + 1);
                self.waiting += 1;
                self.bound += spread(port);
                return cycle;
            }
            cycle += 1;
        }
    }
}

/// Each cycle that is not empty, after the length of any gap before it, and then a zero.
impl State for Schedule {
    fn visit(&mut self, visitor: &mut impl Visitor) {
        const GAP: u64 = 7 << LEAVERS;
        if visitor.restores() {
            self.advance_to(self.end.max(self.now));
            visitor.cycle(&mut self.now);
            self.end = self.now;
            loop {
                let mut number = 0;
                visitor.number(&mut number);
                match number {
                    0 => return,
                    GAP.. => self.end += number - GAP,
                    _ => {
                        let cycle = self.end;
                        if cycle - self.now >= self.cycles.len() as u64 {
                            self.end = self.now + self.cycles.len() as u64;
                            self.grow(cycle);
                        }
                        *self.at(cycle) = number as Cycle;
                        self.waiting += number as usize >> LEAVERS;
                        self.bound += spread(number as Cycle);
                        self.end = cycle + 1;
                    }
                }
            }
        }
        visitor.cycle(&mut self.now);
        let mut gap = 0;
        for cycle in self.now..self.end {
            let mut number = u64::from(*self.at(cycle));
            if number == 0 {
                gap += 1;
                continue;
            }
            if gap > 0 {
                visitor.number(&mut (GAP + std::mem::take(&mut gap)));
            }
            visitor.number(&mut number);
        }
        visitor.number(&mut 0);
    }
}
