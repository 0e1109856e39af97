//! See `docs/mavlink_node.md`.

#[global_allocator]
static ALLOCATOR: sightline::Allocator = sightline::Allocator;

fn main() -> std::process::ExitCode {
    sightline::ros::run_node("mavlink_node", sightline::ros::run_mavlink_node)
}
