//! The `train` command.

fn main() -> std::process::ExitCode {
    fdual_train::cli::main(std::env::args_os(), None).into()
}
