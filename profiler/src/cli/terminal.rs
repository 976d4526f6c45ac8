//! The command's own use of the standard streams.

use std::io::{ErrorKind, Write};

use super::Failure;

#[cfg(unix)]
use std::os::fd::AsFd as Stream;
#[cfg(windows)]
use std::os::windows::io::AsHandle as Stream;

/// The width of text that does not go to a terminal.
pub const USUAL_WIDTH: usize = 80;

/// A narrower terminal wraps the lines itself.
const LEAST_WIDTH: usize = 50;

pub fn width_of(stream: impl Stream) -> usize {
    let size = terminal_size::terminal_size_of(stream);
    size.map_or(USUAL_WIDTH, |(width, _)| usize::from(width.0).max(LEAST_WIDTH))
}

/// Writes to standard error. If that is closed there is nobody left to tell.
pub fn tell(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Writes a command's result to standard output, whose reader may stop early.
pub fn answer(text: &str) -> Result<u8, Failure> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Failure::cannot_go_on(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(0),
    }
}
