//! A boat that rocks along a straight course, with its camera and IMU.

use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;
use image::GrayImage;

use super::bearing_index::BearingIndex;
use super::config::CLEAR_VISIBILITY_M;
use super::dynamics::PlanarMotion;
use super::foam::Foam;
use super::ground_truth::TruthView;
use super::render::{Appearance, Renderer};
use super::sensors::IMU_RATE_HZ;
use super::straight_course::generate_obstacles;
use super::{BoatState, MarineSimulatorConfig, SimulatedObstacle};
use crate::config::Config;
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{Attitude, Point2, Pose, Vector, Velocity, get_optical_from_body};
use crate::imgproc::Frame;
use crate::io::formats::frame_truth::FrameTruth;
use crate::simulation::noise::Noise;
use crate::simulation::{DatasetGenerator, DatasetSample, SimulatedCamera, SimulationError};
use crate::time::Stamp;

/// The period of the fog banks. The air is clear at time 0.
const FOG_PERIOD_S: f64 = 6.0;
/// Only the obstacles whose centers are at these distances ahead are rendered. The range is extended for land.
const RENDERED_DISTANCES_M: Range<f64> = -3.0..120.0;

/// One image, with its ground truth.
#[derive(Clone, Debug)]
pub struct SimulatedFrame {
    /// The image.
    pub frame: Frame,
    /// The class of each pixel, regardless of fog.
    pub mask: GrayImage,
    /// The camera's roll and pitch.
    pub attitude: Attitude,
    /// In the world frame.
    pub camera_position_m: Vector,
}

/// A simulated boat. All its outputs are functions of the parameters and the time.
pub struct MarineSimulator {
    pub(super) config: MarineSimulatorConfig,
    /// The obstacles at time 0, which the caller may replace.
    pub obstacles: Vec<SimulatedObstacle>,
    /// The camera.
    pub camera: SimulatedCamera,
    pub(super) noise: Noise,
    appearance: Appearance,
}

impl MarineSimulator {
    /// Generates the world.
    pub fn new(config: MarineSimulatorConfig) -> Result<Self, SimulationError> {
        config.validate()?;
        let size = (config.width_px, config.height_px);
        let camera = SimulatedCamera::new(size, config.field_of_view_deg, config.distortion_k1)?;
        let mut random = Rng::with_seed(config.seed);
        let noise = Noise::new(&mut random);
        let obstacles = generate_obstacles(&mut random, &config);
        let appearance = Appearance::generate(&mut random);
        Ok(Self { config, obstacles, camera, noise, appearance })
    }

    /// Renders the camera's image at `time_s`.
    pub fn render_frame(&self, time_s: f64) -> SimulatedFrame {
        self.render_view(self.compute_obstacles(time_s).iter(), &self.compute_world_from_optical(time_s), time_s)
    }

    /// Computes the true objects and the true scan at `time_s`. Obstacles with the same id are one object.
    pub fn compute_truth(&self, time_s: f64) -> FrameTruth {
        let (obstacles, world_from_optical) = (self.compute_obstacles(time_s), self.compute_world_from_optical(time_s));
        let rendered: Vec<_> = obstacles.iter().filter(|obstacle| is_rendered(obstacle, &world_from_optical)).collect();
        let camera_velocity_m_s = self.compute_state(time_s).velocity_m_s.xy();
        TruthView::new(&self.camera, world_from_optical, camera_velocity_m_s, &rendered).compute_truth(time_s)
    }

    /// Measures the odometry at `time_s`. Its base is on the water below the camera.
    pub fn sample_odometry(&self, time_s: f64) -> OdometrySample {
        self.measure_odometry(&self.compute_state(time_s))
    }

    pub(super) fn render_view<'a>(
        &'a self,
        obstacles: impl Iterator<Item = &'a SimulatedObstacle>,
        world_from_optical: &Pose,
        time_s: f64,
    ) -> SimulatedFrame {
        let camera_position_m = world_from_optical.translation.vector;
        let rendered_obstacles = obstacles.filter(|obstacle| is_rendered(obstacle, world_from_optical)).collect();
        let renderer = Renderer {
            noise: &self.noise,
            appearance: self.appearance,
            obstacles: BearingIndex::new(rendered_obstacles, camera_position_m.xy()),
            foam: Foam { noise: &self.noise, seed: self.config.seed, probability: self.config.foam, time_s },
            camera_position_m,
            time_s,
            pixel_angle_rad: self.camera.model.get_pixel_angle_rad(),
            visibility_m: self.compute_visibility_m(time_s),
            coast_fraction: self.config.coast,
        };
        let stamp = Stamp::from_seconds(time_s);
        let noise_seed = self.config.seed ^ stamp.0 as u64;
        let (rgb, mask) =
            self.camera.render_image(world_from_optical.rotation, noise_seed, |ray| renderer.trace_ray(ray));
        let attitude = Attitude { up: world_from_optical.rotation.inverse() * Vector::z() };
        SimulatedFrame { frame: Frame { stamp, rgb }, mask, attitude, camera_position_m }
    }

    /// Generates the IMU samples up to the first at or after `end_s`, except those that `previous_end_s` has given.
    pub fn sample_imu(&self, previous_end_s: Option<f64>, end_s: f64) -> Vec<ImuSample> {
        // The tolerance keeps a rounding error from selecting the next sample.
        let get_last_index = |time_s: f64| (time_s * IMU_RATE_HZ - 1e-6).ceil() as u64;
        let first_index = previous_end_s.map_or(0, |time_s| get_last_index(time_s) + 1);
        let measure = |index: u64| self.measure_imu(&self.compute_state(index as f64 / IMU_RATE_HZ), index);
        (first_index..=get_last_index(end_s)).map(measure).collect()
    }

    fn compute_visibility_m(&self, time_s: f64) -> f64 {
        let fog_weight = (0.5 - (TAU * time_s / FOG_PERIOD_S).cos()).clamp(0.0, 1.0);
        CLEAR_VISIBILITY_M * (self.config.fog_visibility_m / CLEAR_VISIBILITY_M).powf(fog_weight)
    }

    fn compute_state(&self, time_s: f64) -> BoatState {
        let velocity = Velocity { linear_m_s: Point2::x() * self.config.speed_m_s, angular_rad_s: 0.0 };
        let motion = PlanarMotion { pose: (velocity.linear_m_s * time_s).into(), velocity, ..PlanarMotion::default() };
        motion.compute_state(&self.config, time_s)
    }

    /// The boat rocks about the camera, so the camera's height is constant.
    fn compute_world_from_optical(&self, time_s: f64) -> Pose {
        let Pose { translation, rotation } = self.compute_state(time_s).world_from_base;
        let position_m = translation.vector + Vector::z() * self.config.camera_height_m;
        Pose::from_parts(position_m.into(), rotation * get_optical_from_body().inverse())
    }

    fn compute_obstacles(&self, time_s: f64) -> Vec<SimulatedObstacle> {
        self.obstacles.iter().map(|obstacle| obstacle.extrapolate(time_s)).collect()
    }
}

fn is_rendered(obstacle: &SimulatedObstacle, world_from_optical: &Pose) -> bool {
    let forward = (world_from_optical * Vector::z()).xy().normalize();
    let distance_m = (obstacle.center_m - world_from_optical.translation.vector).xy().dot(&forward);
    let extension_m = (obstacle.radii_m.xy().max() + RENDERED_DISTANCES_M.start).max(0.0);
    (RENDERED_DISTANCES_M.start - extension_m..RENDERED_DISTANCES_M.end + extension_m).contains(&distance_m)
}

/// The samples form one continuous sequence.
impl DatasetGenerator for MarineSimulator {
    type Annotation = (Attitude, FrameTruth);

    fn generate_sample(&mut self, index: u32, fps: f64) -> DatasetSample<Self::Annotation> {
        let get_time_s = |index: u32| f64::from(index) / fps;
        let SimulatedFrame { frame, mask, attitude, .. } = self.render_frame(get_time_s(index));
        let imu_samples = self.sample_imu(index.checked_sub(1).map(get_time_s), get_time_s(index));
        let odometry = Some(self.sample_odometry(get_time_s(index)));
        let annotation = (attitude, self.compute_truth(get_time_s(index)));
        DatasetSample { image: frame.rgb, mask, imu_samples, odometry, annotation }
    }
}
