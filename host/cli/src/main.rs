fn main() -> std::process::ExitCode {
    orchestrate::run(std::env::args_os())
}
