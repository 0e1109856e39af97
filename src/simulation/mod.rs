//! Small ray-traced simulators with exact ground truth: a boat at sea, and a humanoid in a room.

mod camera;
mod indoor;
mod interface;
mod marine;
mod noise;
mod trial;

use image::{GrayImage, RgbImage};
use thiserror::Error;

pub use self::camera::SimulatedCamera;
pub use self::indoor::{IndoorSimulator, IndoorSimulatorConfig, Room, SimulatedView};
pub use self::interface::{BASE_FRAME, ODOMETRY_FRAME, Outcome, SimulatedMeasurements, Simulator, TrialStatus};
pub use self::marine::{
    BoatCommand, BoatSimulator, BoatSimulatorConfig, BoatState, MarineSimulator, MarineSimulatorConfig, SITL_STEP_S,
    SimulatedFrame, SimulatedObstacle, SitlBridge,
};
pub use self::trial::{TrialResult, run_trial};
use crate::config::ConfigError;
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::CalibrationError;
use crate::navigation::NavigationError;
use crate::pipeline::PipelineError;

/// The acceleration that a simulated IMU measures at rest.
pub const GRAVITY_M_S2: f64 = 9.81;

/// Red, green and blue, from 0 to 1.
type Color = nalgebra::Vector3<f32>;

/// The reason for which a simulation cannot start or continue.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum SimulationError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Calibration(#[from] CalibrationError),
    #[error(transparent)]
    Navigation(#[from] NavigationError),
    #[error(transparent)]
    Pipeline(#[from] PipelineError),
}

/// One image of a simulated dataset, with its ground truth.
pub struct DatasetSample<T> {
    /// The camera's image.
    pub image: RgbImage,
    /// The true water mask or floor mask.
    pub mask: GrayImage,
    /// The IMU's samples since the previous image.
    pub imu_samples: Vec<ImuSample>,
    /// The odometry at the image's stamp, if the samples form a sequence.
    pub odometry: Option<OdometrySample>,
    /// See [`DatasetGenerator::Annotation`].
    pub annotation: T,
}

/// A simulator that generates labeled datasets.
pub trait DatasetGenerator {
    /// The ground truth that a sample has besides its mask.
    type Annotation;

    /// Generates the sample `index` of a dataset with `fps` images per second. Indices must ascend from 0.
    fn generate_sample(&mut self, index: u32, fps: f64) -> DatasetSample<Self::Annotation>;
}
