//! The pool of frames that every address space draws on.

use super::PAGE_SIZE;
use crate::Limits;

pub type Frame = Box<[u8; PAGE_SIZE as usize]>;

/// Every page that has never been written reads from this frame.
pub const ZERO_FRAME: u32 = 0;

pub struct Frames {
    pub bytes: Vec<Frame>,
    /// How many pages have each frame. One that has several is copied before it is written.
    users: Vec<u32>,
    free: Vec<u32>,
    /// The most bytes that the pool may grow to.
    pub limit: u64,
}

impl Default for Frames {
    fn default() -> Self {
        let bytes = vec![Box::new([0; PAGE_SIZE as usize])];
        Self { bytes, users: vec![0], free: Vec::new(), limit: Limits::default().memory }
    }
}

impl Frames {
    /// A new frame with the contents of `original`, unless the pool has reached its limit.
    pub fn copy(&mut self, original: u32) -> Option<u32> {
        let contents = *self.bytes[original as usize];
        if let Some(frame) = self.free.pop() {
            *self.bytes[frame as usize] = contents;
            self.users[frame as usize] = 1;
            return Some(frame);
        }
        (self.bytes.len() as u64 * PAGE_SIZE <= self.limit).then(|| {
            self.bytes.push(Box::new(contents));
            self.users.push(1);
            self.bytes.len() as u32 - 1
        })
    }

    pub fn has_one_user(&self, frame: u32) -> bool {
        self.users[frame as usize] == 1
    }

    pub fn add_user(&mut self, frame: u32) {
        self.users[frame as usize] += 1;
    }

    pub fn drop_user(&mut self, frame: u32) {
        self.users[frame as usize] -= 1;
        if self.users[frame as usize] == 0 {
            self.free.push(frame);
        }
    }
}
