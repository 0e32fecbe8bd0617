/// hyper allocates for each header that it does not know, and this allocator does so in half the time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    stockgate::cli::main()
}
