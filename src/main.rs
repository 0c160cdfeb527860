//! The `skelfleet` command.

fn main() -> std::process::ExitCode {
    skelfleet::main(std::env::args_os()).into()
}
