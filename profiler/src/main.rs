//! The `porbeagle` command.

fn main() -> std::process::ExitCode {
    porbeagle::main()
}
