//! The MAVLink protocol on a simulated clock. `test/outside/test_mavlink_node.py` covers the wire format and the links.

mod boot_clock;
mod failsafe;
mod sectors;

use sightline::io::messages::types::LaserScan;

/// A scan of 60 degrees with a range of 20 m, whose beams are a function of their bearing in degrees.
fn create_scan(get_range_m: impl Fn(f32) -> f32) -> LaserScan {
    LaserScan {
        angle_min: -30_f32.to_radians(),
        angle_max: 30_f32.to_radians(),
        angle_increment: 0.25_f32.to_radians(),
        range_min: 2.0,
        range_max: 20.0,
        ranges: (-120..=120).map(|index| get_range_m(index as f32 / 4.0)).collect(),
        ..LaserScan::default()
    }
}
