fn main() -> std::process::ExitCode {
    stockgate::cli::main()
}
