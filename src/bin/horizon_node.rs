//! See `docs/horizon_node.md`.

#[global_allocator]
static ALLOCATOR: sightline::Allocator = sightline::Allocator;

fn main() -> std::process::ExitCode {
    sightline::ros::run("horizon_node", sightline::ros::horizon_node)
}
