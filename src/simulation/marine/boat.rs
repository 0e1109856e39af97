//! A boat that takes commands, on a generated course.

use std::collections::VecDeque;

use image::RgbImage;

use super::course::Course;
use super::dynamics::PlanarMotion;
use super::sensors::IMU_RATE_HZ;
use super::{BoatCommand, BoatSimulatorConfig, BoatState, MarineSimulator, SimulatedFrame, SimulatedObstacle};
use crate::config::Config;
use crate::estimation::ImuSample;
use crate::geometry::{Pose, Vector, Velocity, get_optical_from_body};
use crate::simulation::{Outcome, SimulatedCamera, SimulatedMeasurements, SimulationError, Simulator, TrialStatus};
use crate::time::Stamp;

/// Longer steps are divided, for the accuracy of the dynamics and for the IMU's rate.
const MAX_STEP_S: f64 = 1.0 / IMU_RATE_HZ;
/// Keeps a rounding error from adding a step or delaying an IMU sample.
const TIME_TOLERANCE_S: f64 = 1e-6;
/// Bounds the memory of a caller that never takes the measurements.
const MAX_PENDING_IMU_SAMPLES: usize = 1000;
/// Autopilots accept a waypoint at about 2 m, and their position has an error.
const ARRIVAL_TOLERANCE_M: f64 = 3.0;

/// A boat that starts at rest at the origin, heading along x toward its goal. The odometry frame is the world frame.
pub struct BoatSimulator {
    sea: MarineSimulator,
    course: Course,
    radius_m: f64,
    motion: PlanarMotion,
    stamp: Stamp,
    min_clearance_m: f64,
    has_arrived: bool,
    pending_imu_samples: VecDeque<ImuSample>,
    last_imu_stamp: Option<Stamp>,
}

impl BoatSimulator {
    /// Advances the time by `step_s`, which may be as short as a millisecond.
    pub fn apply_command(&mut self, command: BoatCommand, step_s: f64) {
        let step_count = ((step_s - TIME_TOLERANCE_S) / MAX_STEP_S).ceil() as u32;
        let start_stamp = self.stamp;
        for index in 1..=step_count {
            self.stamp = start_stamp.add_seconds(step_s * f64::from(index) / f64::from(step_count));
            self.execute_step(command, step_s / f64::from(step_count));
            self.record_imu_sample(MAX_STEP_S - TIME_TOLERANCE_S);
        }
    }

    /// The true state, without sensor errors.
    pub fn get_state(&self) -> BoatState {
        self.motion.compute_state(&self.sea.config, self.stamp.to_seconds())
    }

    /// Lists the parts of all objects, at their current positions.
    pub fn list_obstacles(&self) -> impl Iterator<Item = &SimulatedObstacle> {
        self.course.fixed_obstacles.iter().chain(self.course.traffic.iter().flat_map(|boat| &boat.parts))
    }

    /// Renders the camera's current image, with its ground truth.
    pub fn render_frame(&self) -> SimulatedFrame {
        let world_from_optical = self.get_state().world_from_base * self.get_base_from_optical();
        self.sea.render_view(self.list_obstacles(), &world_from_optical, self.stamp.to_seconds())
    }

    fn execute_step(&mut self, command: BoatCommand, step_s: f64) {
        if self.has_collided() {
            self.motion = PlanarMotion { pose: self.motion.pose, ..PlanarMotion::default() };
            return;
        }
        self.motion.advance(command, step_s);
        let half_field_of_view_rad = self.sea.config.field_of_view_deg.to_radians() / 2.0;
        for boat in &mut self.course.traffic {
            boat.advance(&self.motion.pose, half_field_of_view_rad, step_s);
        }
        self.update_outcome();
    }

    fn update_outcome(&mut self) {
        let position_m = self.motion.pose.translation.vector;
        let clearances_m = self.list_obstacles().map(|part| part.compute_distance_m(position_m) - self.radius_m);
        self.min_clearance_m = clearances_m.fold(self.min_clearance_m, f64::min);
        self.has_arrived |= (position_m - self.course.goal_m).norm() < ARRIVAL_TOLERANCE_M;
    }

    fn has_collided(&self) -> bool {
        self.min_clearance_m <= 0.0
    }

    /// Records a sample if the previous one is older than `min_interval_s`.
    fn record_imu_sample(&mut self, min_interval_s: f64) {
        if self.last_imu_stamp.is_some_and(|stamp| self.stamp.seconds_since(stamp) <= min_interval_s) {
            return;
        }
        if self.pending_imu_samples.len() == MAX_PENDING_IMU_SAMPLES {
            self.pending_imu_samples.pop_front();
        }
        self.pending_imu_samples.push_back(self.sea.measure_imu(&self.get_state(), self.stamp.0 as u64));
        self.last_imu_stamp = Some(self.stamp);
    }
}

impl Simulator for BoatSimulator {
    type Config = BoatSimulatorConfig;
    const HAS_FIXED_CAMERA: bool = true;

    fn create(config: BoatSimulatorConfig) -> Result<Self, SimulationError> {
        config.validate()?;
        let mut simulator = Self {
            course: Course::generate(&config.sea),
            sea: MarineSimulator::new(config.sea)?,
            radius_m: config.radius_m,
            motion: PlanarMotion::default(),
            stamp: Stamp::default(),
            min_clearance_m: f64::MAX,
            has_arrived: false,
            pending_imu_samples: VecDeque::new(),
            last_imu_stamp: None,
        };
        simulator.update_outcome();
        Ok(simulator)
    }

    fn get_camera(&self) -> &SimulatedCamera {
        &self.sea.camera
    }

    fn get_base_from_optical(&self) -> Pose {
        Pose::from_parts((Vector::z() * self.sea.config.camera_height_m).into(), get_optical_from_body().inverse())
    }

    fn get_world_from_odometry(&self) -> Pose {
        Pose::identity()
    }

    fn get_stamp(&self) -> Stamp {
        self.stamp
    }

    /// A boat cannot stop at a point, so it stays arrived when it drifts on, unless it then collides.
    fn get_status(&self) -> TrialStatus {
        let outcome = match (self.has_collided(), self.has_arrived) {
            (true, _) => Outcome::Collided,
            (false, true) => Outcome::Arrived,
            (false, false) => Outcome::InProgress,
        };
        let world_from_base = self.get_state().world_from_base;
        TrialStatus { outcome, world_from_base, goal_m: self.course.goal_m, min_clearance_m: self.min_clearance_m }
    }

    fn advance(&mut self, command: Velocity, step_s: f64) {
        self.apply_command(BoatCommand::Velocity(command), step_s);
    }

    fn take_measurements(&mut self) -> SimulatedMeasurements {
        self.record_imu_sample(0.0);
        SimulatedMeasurements {
            imu_samples: self.pending_imu_samples.drain(..).collect(),
            odometry: self.sea.measure_odometry(&self.get_state()),
            velocity: self.motion.velocity,
        }
    }

    fn render_image(&self) -> RgbImage {
        self.render_frame().frame.rgb
    }
}
