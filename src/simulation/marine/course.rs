//! Generates the course of the steered boat, from the origin to a goal on the x axis.
//!
//! All objects are convex and [`MIN_GAP_M`] apart, so every course is passable.

use std::f64::consts::{FRAC_PI_2, TAU};
use std::ops::Range;

use fastrand::Rng;

use super::traffic::{CrossingBoat, DEPARTURE_DISTANCE_M};
use super::{MarineSimulatorConfig, SimulatedObstacle};
use crate::geometry::{Point2, Vector};
use crate::random::sample_uniform;

const COURSE_LENGTHS_M: Range<f64> = 50.0..70.0;
/// No object is nearer to the start, so that the boat sees each in time, nor to the goal, so that it can arrive.
const START_CLEARANCE_M: f64 = 10.0;
const GOAL_CLEARANCE_M: f64 = 6.0;
/// The open water between any two objects, and between a crossing boat's lane and any object.
const MIN_GAP_M: f64 = 5.0;
const MIN_LANE_GAP_M: f64 = 1.5;
/// The lanes of two crossing boats leave space to wait between them.
const MIN_LANE_SPACING_M: f64 = 10.0;
/// An object that finds no free position in this many attempts is left out.
const MAX_PLACEMENT_ATTEMPTS: usize = 200;
/// Of every four floating objects, two are buoys, one is a post and one a moored boat.
const OBJECT_CYCLE_LENGTH: usize = 4;
/// This many buoys and posts come first, and are near enough to the straight line for a boat on it to hit most.
const BLOCKING_OBJECT_COUNT: usize = 3;
const BLOCKING_OFFSETS_M: Range<f64> = -1.0..1.0;
const OTHER_OFFSETS_M: Range<f64> = -14.0..14.0;
/// The semi-axes of the land, which range from an islet to a headland, and the offset of its tip from the line.
const LAND_RADII_M: [Range<f64>; 3] = [3.0..6.0, 5.0..25.0, 1.5..4.0];
const LAND_TIP_OFFSETS_M: Range<f64> = 1.0..8.0;
/// Each crossing boat multiplies the configured speed and distance by factors from this range.
const CROSSING_FACTORS: Range<f64> = 0.5..1.5;
/// Traffic is timed for a boat of at least this speed, so that it starts at a finite distance.
const MIN_NOMINAL_SPEED_M_S: f64 = 0.5;

pub(super) struct Course {
    pub goal_m: Point2,
    pub fixed_obstacles: Vec<SimulatedObstacle>,
    pub traffic: Vec<CrossingBoat>,
    object_count: u32,
}

impl Course {
    pub fn generate(config: &MarineSimulatorConfig) -> Self {
        // The generator of the sea's appearance has the same seed.
        let mut random = Rng::with_seed(config.seed).fork();
        let goal_m = Point2::x() * sample_uniform(&mut random, COURSE_LENGTHS_M);
        let mut course = Self { goal_m, fixed_obstacles: Vec::new(), traffic: Vec::new(), object_count: 0 };
        for _ in 0..config.crossing_boat_count {
            course.place_crossing_boat(&mut random, config);
        }
        for index in 0..config.floaters {
            course.place_fixed_object(&mut random, |random, x_m| generate_floating_object(random, index, x_m));
            if index + 1 == BLOCKING_OBJECT_COUNT {
                course.place_fixed_object(&mut random, generate_land);
            }
        }
        course
    }

    fn place_crossing_boat(&mut self, random: &mut Rng, config: &MarineSimulatorConfig) {
        let lane_range_m = DEPARTURE_DISTANCE_M..self.goal_m.x - GOAL_CLEARANCE_M;
        let mut lanes_m = (0..MAX_PLACEMENT_ATTEMPTS).map(|_| sample_uniform(random, lane_range_m.clone()));
        let is_free = |x_m: &f64| self.list_lanes().all(|hull| (hull.center_m.x - x_m).abs() > MIN_LANE_SPACING_M);
        let Some(x_m) = lanes_m.find(is_free) else { return };

        let speed_m_s = config.crossing_speed_m_s * sample_uniform(random, CROSSING_FACTORS);
        let crossing_distance_m = config.crossing_distance_m * sample_uniform(random, CROSSING_FACTORS);
        let approach_m = (DEPARTURE_DISTANCE_M - crossing_distance_m).max(0.0);
        let approach_s = approach_m / config.speed_m_s.max(MIN_NOMINAL_SPEED_M_S);
        let side = sample_side(random);
        let start_m = Point2::new(x_m, side * speed_m_s * approach_s);
        let id = self.allocate_id();
        let parts = SimulatedObstacle::generate_boat(random, start_m, -side * FRAC_PI_2);
        self.traffic.push(CrossingBoat::new(parts.map(|part| SimulatedObstacle { id, ..part }), speed_m_s));
    }

    /// `generate_parts` draws an object at the given x. Its first part contains the waterline of the others.
    fn place_fixed_object(
        &mut self,
        random: &mut Rng,
        generate_parts: impl Fn(&mut Rng, f64) -> Vec<SimulatedObstacle>,
    ) {
        let mut candidates = (0..MAX_PLACEMENT_ATTEMPTS).map(|_| {
            let x_m = sample_uniform(random, 0.0..self.goal_m.x);
            generate_parts(random, x_m)
        });
        if let Some(parts) = candidates.find(|parts| self.has_space_for(&parts[0])) {
            let id = self.allocate_id();
            self.fixed_obstacles.extend(parts.into_iter().map(|part| SimulatedObstacle { id, ..part }));
        }
    }

    fn has_space_for(&self, candidate: &SimulatedObstacle) -> bool {
        let half_extent_m = candidate.compute_half_extent_m(Point2::x());
        let is_outside_lane = |hull: &SimulatedObstacle| {
            (candidate.center_m.x - hull.center_m.x).abs() > half_extent_m + hull.radii_m.y + MIN_LANE_GAP_M
        };
        candidate.compute_distance_m(Point2::zeros()) > START_CLEARANCE_M
            && candidate.compute_distance_m(self.goal_m) > GOAL_CLEARANCE_M
            && self.list_lanes().all(is_outside_lane)
            && self.fixed_obstacles.iter().all(|obstacle| compute_min_gap_m(candidate, obstacle) > MIN_GAP_M)
    }

    /// Lists the hull of each crossing boat.
    fn list_lanes(&self) -> impl Iterator<Item = &SimulatedObstacle> {
        self.traffic.iter().map(|boat| &boat.parts[0])
    }

    fn allocate_id(&mut self) -> u32 {
        self.object_count += 1;
        self.object_count
    }
}

/// A lower bound of the distance between two waterlines, which treats the smaller one as a circle.
fn compute_min_gap_m(first: &SimulatedObstacle, second: &SimulatedObstacle) -> f64 {
    let compute_bound_m = |ellipse: &SimulatedObstacle, circle: &SimulatedObstacle| {
        ellipse.compute_distance_m(circle.center_m.xy()) - circle.radii_m.xy().max()
    };
    compute_bound_m(first, second).max(compute_bound_m(second, first))
}

fn generate_floating_object(random: &mut Rng, index: usize, x_m: f64) -> Vec<SimulatedObstacle> {
    let offsets_m = if index < BLOCKING_OBJECT_COUNT { BLOCKING_OFFSETS_M } else { OTHER_OFFSETS_M };
    let position_m = Point2::new(x_m, sample_uniform(random, offsets_m));
    match index % OBJECT_CYCLE_LENGTH {
        1 => vec![SimulatedObstacle::generate_buoy(random, position_m).convert_to_post()],
        3 => {
            let heading_rad = TAU * random.f64();
            SimulatedObstacle::generate_boat(random, position_m, heading_rad).into()
        }
        _ => vec![SimulatedObstacle::generate_buoy(random, position_m)],
    }
}

fn generate_land(random: &mut Rng, x_m: f64) -> Vec<SimulatedObstacle> {
    let radii_m = Vector::from(LAND_RADII_M.map(|range_m| sample_uniform(random, range_m)));
    let y_m = sample_side(random) * (radii_m.y + sample_uniform(random, LAND_TIP_OFFSETS_M));
    vec![SimulatedObstacle::create_land(Point2::new(x_m, y_m), radii_m)]
}

fn sample_side(random: &mut Rng) -> f64 {
    if random.bool() { 1.0 } else { -1.0 }
}
