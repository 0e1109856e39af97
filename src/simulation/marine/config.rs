//! The parameters of the marine simulators. `docs/simulator.md` explains each key.
#![allow(missing_docs)]

use serde::{Deserialize, Serialize};

use crate::config::{Config, ConfigError, ensure_satisfied, ensure_within};
use crate::simulation::SimulatedCamera;

/// The meteorological visibility of very clear air.
pub(super) const CLEAR_VISIBILITY_M: f64 = 30_000.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MarineSimulatorConfig {
    pub seed: u64,
    pub width_px: u32,
    pub height_px: u32,
    pub field_of_view_deg: f64,
    pub distortion_k1: f64,
    pub camera_height_m: f64,
    pub speed_m_s: f64,
    pub roll_deg: f64,
    pub pitch_deg: f64,
    pub roll_period_s: f64,
    pub floaters: usize,
    pub coast: f64,
    pub fog_visibility_m: f64,
    pub imu_noise_deg: f64,
    pub imu_offset_deg: f64,
    pub odometry_noise_m: f64,
    pub foam: f64,
    pub shore_distance_m: f64,
    pub crossing_boat_count: usize,
    pub crossing_speed_m_s: f64,
    pub crossing_distance_m: f64,
}

impl Default for MarineSimulatorConfig {
    fn default() -> Self {
        Self {
            seed: 0,
            width_px: 640,
            height_px: 480,
            field_of_view_deg: 70.0,
            distortion_k1: 0.0,
            camera_height_m: 1.0,
            speed_m_s: 1.5,
            roll_deg: 5.0,
            pitch_deg: 2.0,
            roll_period_s: 3.1,
            floaters: 12,
            coast: 0.35,
            fog_visibility_m: CLEAR_VISIBILITY_M,
            imu_noise_deg: 0.2,
            imu_offset_deg: 0.0,
            odometry_noise_m: 0.1,
            foam: 0.0,
            shore_distance_m: 0.0,
            crossing_boat_count: 0,
            crossing_speed_m_s: 1.0,
            crossing_distance_m: 15.0,
        }
    }
}

impl Config for MarineSimulatorConfig {
    fn validate(&self) -> Result<(), ConfigError> {
        SimulatedCamera::validate_parameters((self.width_px, self.height_px), self.field_of_view_deg)?;
        ensure_within("distortion_k1", self.distortion_k1, -0.2..=0.2)?;
        ensure_within("camera_height_m", self.camera_height_m, 0.1..=50.0)?;
        ensure_within("speed_m_s", self.speed_m_s, 0.0..=30.0)?;
        ensure_within("roll_deg", self.roll_deg, 0.0..=45.0)?;
        ensure_within("pitch_deg", self.pitch_deg, 0.0..=30.0)?;
        ensure_within("roll_period_s", self.roll_period_s, 0.5..=30.0)?;
        ensure_within("floaters", self.floaters, 0..=10_000)?;
        ensure_within("coast", self.coast, 0.0..=1.0)?;
        ensure_within("fog_visibility_m", self.fog_visibility_m, 1.0..=CLEAR_VISIBILITY_M)?;
        ensure_within("imu_noise_deg", self.imu_noise_deg, 0.0..=10.0)?;
        ensure_within("imu_offset_deg", self.imu_offset_deg, -180.0..=180.0)?;
        ensure_within("odometry_noise_m", self.odometry_noise_m, 0.0..=10.0)?;
        ensure_within("foam", self.foam, 0.0..=1.0)?;
        ensure_within("shore_distance_m", self.shore_distance_m, 0.0..=100.0)?;
        ensure_within("crossing_boat_count", self.crossing_boat_count, 0..=100)?;
        ensure_within("crossing_speed_m_s", self.crossing_speed_m_s, 0.0..=10.0)?;
        ensure_within("crossing_distance_m", self.crossing_distance_m, 2.0..=100.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BoatSimulatorConfig {
    #[serde(flatten)]
    pub sea: MarineSimulatorConfig,
    pub radius_m: f64,
}

impl Default for BoatSimulatorConfig {
    fn default() -> Self {
        let sea = MarineSimulatorConfig {
            foam: 0.3,
            crossing_boat_count: 2,
            crossing_distance_m: 6.0,
            ..MarineSimulatorConfig::default()
        };
        Self { sea, radius_m: 0.6 }
    }
}

impl Config for BoatSimulatorConfig {
    fn validate(&self) -> Result<(), ConfigError> {
        self.sea.validate()?;
        ensure_within("floaters", self.sea.floaters, 0..=100)?;
        let shore_distance_m = self.sea.shore_distance_m;
        ensure_satisfied(shore_distance_m == 0.0, "shore_distance_m", shore_distance_m, "0 on a generated course")?;
        ensure_within("radius_m", self.radius_m, 0.1..=2.0)
    }
}
