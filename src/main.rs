/// hyper allocates for each header that it does not know. This allocator is quicker at that than the system's, and its
/// footprint stays flat over a long run.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    // Where the kernel gives them unasked, each thread's few kilobytes would take megabytes.
    let _ = rustix::thread::disable_transparent_huge_pages(true);
    stockgate::cli::main()
}
