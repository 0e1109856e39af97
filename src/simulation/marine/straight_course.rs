//! The obstacles along the straight course of a recorded sequence.
//!
//! The order in which random numbers are drawn defines the images of each seed, so it must not change.

use std::f64::consts::FRAC_PI_2;

use fastrand::Rng;

use super::{MarineSimulatorConfig, SimulatedObstacle};
use crate::geometry::{Point2, Vector};

/// Each obstacle has a random position in its own interval of the course.
const FIRST_INTERVAL_START_M: f64 = 7.0;
const INTERVAL_LENGTH_M: f64 = 5.0;
/// The distance from the course is at least the minimum, so that the boat hits nothing.
const MIN_LATERAL_DISTANCE_M: f64 = 1.5;
const LATERAL_SPREAD_M: f64 = 4.0;
/// A moored boat lies across the course, and is this much farther from it.
const MOORING_OFFSET_M: f64 = 5.0;
/// The first boat crosses the course after this time, which lets a tracker converge while the boat is in view.
const FIRST_CROSSING_TIME_S: f64 = 5.0;
const CROSSING_INTERVAL_S: f64 = 10.0;
/// A bank is a row of overlapping islands, from behind the start to 400 m along the course.
const BANK_SEGMENT_RADII_M: Vector = Vector::new(16.0, 8.0, 3.0);
const BANK_SEGMENT_SPACING_M: f64 = 16.0;
const BANK_SEGMENT_COUNT: u32 = 25;

/// Generates the obstacles at time 0, with ids from 1.
pub fn generate_obstacles(random: &mut Rng, config: &MarineSimulatorConfig) -> Vec<SimulatedObstacle> {
    let floating = (0..config.floaters).map(|index| generate_floating_object(random, index));
    let crossing = (0..config.crossing_boat_count).map(|index| create_crossing_boat(config, index));
    let bank = (config.shore_distance_m > 0.0).then(|| create_bank(config.shore_distance_m));
    let objects = floating.chain(crossing).chain(bank).zip(1..);
    objects.flat_map(|(parts, id)| parts.into_iter().map(move |part| SimulatedObstacle { id, ..part })).collect()
}

/// The objects are on alternating sides of the course. Of every five, one is a post and one a moored boat.
fn generate_floating_object(random: &mut Rng, index: usize) -> Vec<SimulatedObstacle> {
    let side = if index.is_multiple_of(2) { 1.0 } else { -1.0 };
    let x_m = FIRST_INTERVAL_START_M + INTERVAL_LENGTH_M * (index as f64 + random.f64());
    let y_m = side * (MIN_LATERAL_DISTANCE_M + LATERAL_SPREAD_M * random.f64());
    let buoy = SimulatedObstacle::generate_buoy(random, Point2::new(x_m, y_m));
    match index % 5 {
        2 => vec![buoy.convert_to_post()],
        4 => SimulatedObstacle::create_boat(Point2::new(x_m, y_m + side * MOORING_OFFSET_M), side * FRAC_PI_2, 1.0)
            .into(),
        _ => vec![buoy],
    }
}

/// The boats cross from the right for an even seed, and from the left for an odd one.
fn create_crossing_boat(config: &MarineSimulatorConfig, index: usize) -> Vec<SimulatedObstacle> {
    let direction = if config.seed.is_multiple_of(2) { 1.0 } else { -1.0 };
    let velocity_m_s = Point2::y() * direction * config.crossing_speed_m_s;
    let crossing_time_s = FIRST_CROSSING_TIME_S + CROSSING_INTERVAL_S * index as f64;
    let crossing_position_m = Point2::x() * (config.speed_m_s * crossing_time_s + config.crossing_distance_m);
    let start_m = crossing_position_m - velocity_m_s * crossing_time_s;
    let parts = SimulatedObstacle::create_boat(start_m, direction * FRAC_PI_2, 1.0);
    parts.map(|part| SimulatedObstacle { velocity_m_s, ..part }).into()
}

/// Creates a bank on the left of the course.
fn create_bank(distance_m: f64) -> Vec<SimulatedObstacle> {
    let create_segment = |index: u32| {
        let position_m = Point2::new(BANK_SEGMENT_SPACING_M * f64::from(index), distance_m + BANK_SEGMENT_RADII_M.y);
        SimulatedObstacle::create_land(position_m, BANK_SEGMENT_RADII_M)
    };
    (0..BANK_SEGMENT_COUNT).map(create_segment).collect()
}
