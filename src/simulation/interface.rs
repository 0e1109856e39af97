//! The interface of a simulated robot that takes velocity commands.

use image::RgbImage;
use serde::Serialize;

use super::{SimulatedCamera, SimulationError};
use crate::config::Config;
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{Point2, Pose, Velocity};
use crate::time::Stamp;

/// The frame of a simulated robot's odometry.
pub const ODOMETRY_FRAME: &str = "odom";
/// The frame of a simulated robot's base.
pub const BASE_FRAME: &str = "base_link";

/// The true state of a trial.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// The robot is not at the goal, and has had no accident.
    #[serde(rename = "away")]
    InProgress,
    /// It is at the goal.
    Arrived,
    /// It has touched an obstacle, and no longer moves.
    Collided,
    /// Its footprint has overlapped the stairwell, and it no longer moves.
    #[serde(rename = "fell")]
    CliffFall,
}

impl Outcome {
    /// The name in messages and JSON.
    pub fn get_name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().into()
    }
}

/// The ground truth of a trial at one instant.
#[derive(Clone, Copy, Debug)]
pub struct TrialStatus {
    /// Whether the robot has arrived or had an accident.
    pub outcome: Outcome,
    /// The pose of the base.
    pub world_from_base: Pose,
    /// In the world frame.
    pub goal_m: Point2,
    /// The minimum distance so far between the robot's body and any obstacle.
    pub min_clearance_m: f64,
}

/// The outputs of a robot's sensors other than its camera.
#[derive(Clone, Debug)]
pub struct SimulatedMeasurements {
    /// The samples since the previous measurements. The last one has the current stamp.
    pub imu_samples: Vec<ImuSample>,
    /// The current odometry.
    pub odometry: OdometrySample,
    /// The velocity of the base.
    pub velocity: Velocity,
}

/// A robot in a generated world, for closed-loop trials.
pub trait Simulator: Sized {
    /// The parameters of the world and the robot.
    type Config: Config;
    /// Whether [`Self::get_base_from_optical`] is constant.
    const HAS_FIXED_CAMERA: bool;

    /// Generates the world, with the robot at its start.
    fn create(config: Self::Config) -> Result<Self, SimulationError>;

    /// The robot's camera.
    fn get_camera(&self) -> &SimulatedCamera;

    /// The camera's current pose on the base.
    fn get_base_from_optical(&self) -> Pose;

    /// The origin of the odometry.
    fn get_world_from_odometry(&self) -> Pose;

    /// The simulated time.
    fn get_stamp(&self) -> Stamp;

    /// The current ground truth.
    fn get_status(&self) -> TrialStatus;

    /// Advances the time by `step_s`, with the base following `command`.
    fn advance(&mut self, command: Velocity, step_s: f64);

    /// Returns the current measurements.
    fn take_measurements(&mut self) -> SimulatedMeasurements;

    /// Renders the camera's current image.
    fn render_image(&self) -> RgbImage;
}
