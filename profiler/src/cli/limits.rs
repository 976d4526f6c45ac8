//! The options that raise the limits on what a job may take of the host.

use clap::Args;
use porbeagle_sim::{Limits, input};

use super::values::{count, size};

#[derive(Args)]
#[command(next_help_heading = "Limits")]
pub struct RunLimits {
    /// The most memory that the guest may write to [default: 4GiB]
    #[arg(long, value_name = "SIZE", value_parser = positive_size, hide_short_help = true)]
    max_memory: Option<u64>,

    /// The most threads at once [default: 4096]
    #[arg(long, value_name = "N", value_parser = positive_count, hide_short_help = true)]
    max_threads: Option<usize>,

    /// The most processes at once [default: 1024]
    #[arg(long, value_name = "N", value_parser = positive_count, hide_short_help = true)]
    max_processes: Option<usize>,

    /// The deepest call stack that is followed [default: 600k]
    #[arg(long, value_name = "N", value_parser = positive_count, hide_short_help = true)]
    max_call_depth: Option<usize>,

    /// The most call paths that are told apart [default: 250k]
    #[arg(long, value_name = "N", value_parser = positive_count, hide_short_help = true)]
    max_call_paths: Option<usize>,
}

impl RunLimits {
    pub fn apply(&self, limits: &mut Limits) {
        limits.memory = self.max_memory.unwrap_or(limits.memory);
        limits.threads = self.max_threads.unwrap_or(limits.threads);
        limits.processes = self.max_processes.unwrap_or(limits.processes);
        limits.call_depth = self.max_call_depth.unwrap_or(limits.call_depth);
        limits.call_paths = self.max_call_paths.unwrap_or(limits.call_paths);
    }
}

#[derive(Args)]
pub struct FileLimit {
    /// The largest file that is read [default: 1GiB for a binary, 256MiB for a trace, 32MiB for text]
    #[arg(long, global = true, value_name = "SIZE", value_parser = positive_size)]
    #[arg(hide_short_help = true, help_heading = "Limits")]
    max_file_size: Option<u64>,
}

impl FileLimit {
    pub fn apply(&self) {
        self.max_file_size.into_iter().for_each(input::set_size_limit);
    }
}

fn positive_size(text: &str) -> Result<u64, &'static str> {
    Some(size(text)?).filter(|&size| size > 0).ok_or(ABOVE_ZERO)
}

pub fn positive_count(text: &str) -> Result<usize, &'static str> {
    let count = usize::try_from(count(text)?).unwrap_or(usize::MAX);
    Some(count).filter(|&count| count > 0).ok_or(ABOVE_ZERO)
}

const ABOVE_ZERO: &str = "a limit must be above 0";
