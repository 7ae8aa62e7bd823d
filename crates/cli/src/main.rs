fn main() -> std::process::ExitCode {
    headrig_cli::run(std::env::args_os()).into()
}
