//! Camera perception for robots without a GPU. `docs/architecture.md` maps the modules.

#[cfg(feature = "mavlink")]
pub mod autopilot;
pub mod cli;
pub mod config;
pub mod estimation;
pub mod evaluation;
pub mod geometry;
pub mod imgproc;
pub mod inference;
pub mod io;
pub mod mapping;
pub mod navigation;
pub mod perception;
pub mod pipeline;
pub mod random;
#[cfg(feature = "ros")]
pub mod ros;
pub mod simulation;
pub mod time;
pub mod tracking;
pub mod visualization;

/// Rounds to three decimals, which is below the accuracy of every output and keeps JSON lines short.
fn round_to_thousandths(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}

/// Measures the milliseconds since `start_time`.
pub fn measure_elapsed_ms(start_time: std::time::Instant) -> f64 {
    start_time.elapsed().as_secs_f64() * 1e3
}

/// The allocator of the executables. The system allocator unmaps large buffers, which costs page faults in each frame.
pub use mimalloc::MiMalloc as Allocator;
