//! The command line, which needs no ROS.

#[global_allocator]
static ALLOCATOR: sightline::Allocator = sightline::Allocator;

fn main() -> std::process::ExitCode {
    sightline::cli::main()
}
