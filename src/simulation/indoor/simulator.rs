//! The simulated humanoid, with its head and its drifting odometry, and the person who shares its room.

use std::f64::consts::{PI, TAU};

use fastrand::Rng;
use image::{GrayImage, RgbImage};

use super::furniture::PERSON_RADIUS_M;
use super::render::{Renderer, SimulatedView};
use super::{IndoorSimulatorConfig, Room, sample_uniform};
use crate::config::Config;
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{PlanarPose, Point2, Pose, Rotation, Vector, Velocity, convert_to_pose3, get_optical_from_body};
use crate::imgproc::Frame;
use crate::simulation::{
    BASE_FRAME, DatasetGenerator, DatasetSample, GRAVITY_M_S2, ODOMETRY_FRAME, Outcome, SimulatedCamera,
    SimulatedMeasurements, SimulationError, Simulator, TrialStatus,
};
use crate::time::Stamp;

/// The person reverses direction instead of coming nearer to the robot's body than this.
const MIN_PERSON_CLEARANCE_M: f64 = 0.3;
const WAYPOINT_TOLERANCE_M: f64 = 1e-6;
const HEAD_SWEEP_PERIOD_S: f64 = 5.0;
/// The true distance within which the goal is reached. With the default drift, half a rotation displaces a goal at
/// 6 m by 0.4 m, which no planner can detect.
const ARRIVAL_TOLERANCE_M: f64 = 0.5;
/// For random poses, the camera keeps these distances from the room's contents and from the person's center.
const RANDOM_POSE_CLEARANCE_M: f64 = 0.25;
const RANDOM_POSE_PERSON_DISTANCE_M: f64 = 0.45;
const POSITION_OUTSIDE_ROOM_M: Point2 = Point2::new(-9.0, -9.0);

/// A robot in a room. The odometry frame is at the robot's initial pose.
pub struct IndoorSimulator {
    /// The room.
    pub room: Room,
    /// The camera.
    pub camera: SimulatedCamera,
    /// The true pose in the room.
    pub pose: PlanarPose,
    /// The pose that the odometry reports.
    pub odometry: PlanarPose,
    /// The simulated time.
    pub stamp: Stamp,
    /// The minimum distance so far between the robot's body and any obstacle.
    pub min_clearance_m: f64,
    config: IndoorSimulatorConfig,
    velocity: Velocity,
    person_position_m: Point2,
    /// The index of the waypoint that the person walks toward.
    person_waypoint_index: usize,
    accident: Option<Outcome>,
    /// Draws the poses of dataset samples.
    dataset_random: Rng,
}

impl IndoorSimulator {
    /// Generates the room, with the robot at its start.
    pub fn new(config: IndoorSimulatorConfig) -> Result<Self, SimulationError> {
        config.validate()?;
        let room = Room::new(config.seed);
        Ok(Self {
            camera: SimulatedCamera::new((config.width_px, config.height_px), config.field_of_view_deg, 0.0)?,
            pose: room.start,
            odometry: PlanarPose::identity(),
            velocity: Velocity::default(),
            stamp: Stamp::default(),
            min_clearance_m: f64::MAX,
            person_position_m: room.person_waypoints[0],
            person_waypoint_index: 1,
            accident: None,
            dataset_random: Rng::with_seed(!config.seed),
            room,
            config,
        })
    }

    /// The goal in the odometry frame.
    pub fn get_goal(&self) -> Point2 {
        self.room.start.inverse_transform_point(&self.room.goal.into()).coords
    }

    /// The true state of the trial.
    pub fn get_outcome(&self) -> Outcome {
        match self.accident {
            Some(accident) => accident,
            None if self.get_goal_distance_m() < ARRIVAL_TOLERANCE_M => Outcome::Arrived,
            None => Outcome::InProgress,
        }
    }

    /// The true distance to the goal.
    pub fn get_goal_distance_m(&self) -> f64 {
        (self.pose.translation.vector - self.room.goal).norm()
    }

    /// Moves the robot and the person to random poses, for training images.
    pub fn randomize_pose(&mut self, random: &mut Rng) {
        let position_m = self.room.sample_free_position(random, RANDOM_POSE_CLEARANCE_M).unwrap_or(self.room.goal);
        self.pose = PlanarPose::new(position_m, sample_uniform(random, -PI..PI));
        self.person_position_m = self
            .room
            .sample_free_position(random, PERSON_RADIUS_M)
            .filter(|person_m| (person_m - position_m).norm() > RANDOM_POSE_PERSON_DISTANCE_M)
            .unwrap_or(POSITION_OUTSIDE_ROOM_M);
    }

    /// Renders the camera's current image.
    pub fn render_view(&self) -> SimulatedView {
        let person = self.room.person.clone().apply_transform(self.person_position_m.into());
        let world_from_optical = convert_to_pose3(&self.pose) * self.get_base_from_optical();
        let renderer = Renderer {
            room: &self.room,
            objects: self.room.objects.iter().chain([&person]).collect(),
            camera_position_m: world_from_optical.translation.vector,
            pixel_angle_rad: self.camera.model.get_pixel_angle_rad(),
        };
        let noise_seed = self.config.seed ^ self.stamp.0 as u64;
        let (rgb, labels) =
            self.camera.render_image(world_from_optical.rotation, noise_seed, |ray| renderer.trace_ray(ray));
        SimulatedView { frame: Frame { stamp: self.stamp, rgb }, labels }
    }

    /// The two lowest bits of the seed give the signs of the errors, so that four consecutive seeds cover all cases.
    fn apply_odometry_drift(&self, velocity: Velocity) -> Velocity {
        let IndoorSimulatorConfig { seed, odometry_drift, .. } = self.config;
        let get_scale = |bit: u64| if seed & bit == 0 { 1.0 + odometry_drift } else { 1.0 - odometry_drift };
        Velocity {
            linear_m_s: velocity.linear_m_s * get_scale(1),
            angular_rad_s: velocity.angular_rad_s * get_scale(2),
        }
    }

    fn move_person(&mut self, step_s: f64) {
        let waypoint_offset_m = self.room.person_waypoints[self.person_waypoint_index] - self.person_position_m;
        let step_m = waypoint_offset_m.cap_magnitude(self.config.person_speed_m_s * step_s);
        let next_position_m = self.person_position_m + step_m;
        let min_clearance_m = MIN_PERSON_CLEARANCE_M.min(self.compute_person_clearance_m(self.person_position_m));
        let is_too_near = self.compute_person_clearance_m(next_position_m) < min_clearance_m;
        if waypoint_offset_m.norm() < WAYPOINT_TOLERANCE_M || is_too_near {
            self.person_waypoint_index = 1 - self.person_waypoint_index;
        } else {
            self.person_position_m = next_position_m;
        }
    }

    fn compute_person_clearance_m(&self, person_position_m: Point2) -> f64 {
        (person_position_m - self.pose.translation.vector).norm() - PERSON_RADIUS_M - self.config.radius_m
    }

    fn detect_accident(&mut self) {
        let position_m = self.pose.translation.vector;
        let room_clearance_m = self.room.compute_clearance_m(position_m) - self.config.radius_m;
        let person_clearance_m = self.compute_person_clearance_m(self.person_position_m);
        self.min_clearance_m = self.min_clearance_m.min(person_clearance_m).min(room_clearance_m);
        if self.min_clearance_m <= 0.0 {
            let is_over_stairwell = self.room.compute_stairwell_distance_m(position_m) <= self.config.radius_m;
            self.accident = Some(if is_over_stairwell { Outcome::CliffFall } else { Outcome::Collided });
        }
    }
}

impl Simulator for IndoorSimulator {
    type Config = IndoorSimulatorConfig;
    const HAS_FIXED_CAMERA: bool = false;

    fn create(config: IndoorSimulatorConfig) -> Result<Self, SimulationError> {
        Self::new(config)
    }

    fn get_camera(&self) -> &SimulatedCamera {
        &self.camera
    }

    fn get_base_from_optical(&self) -> Pose {
        let sweep_phase_rad = TAU * self.stamp.to_seconds() / HEAD_SWEEP_PERIOD_S;
        let yaw_rad = self.config.head_sweep_deg.to_radians() * sweep_phase_rad.sin();
        let base_from_head = Rotation::from_euler_angles(0.0, self.config.head_pitch_deg.to_radians(), yaw_rad);
        let position_m = Vector::z() * self.config.camera_height_m;
        Pose::from_parts(position_m.into(), base_from_head * get_optical_from_body().inverse())
    }

    fn get_world_from_odometry(&self) -> Pose {
        convert_to_pose3(&self.room.start)
    }

    fn get_stamp(&self) -> Stamp {
        self.stamp
    }

    fn get_status(&self) -> TrialStatus {
        TrialStatus {
            outcome: self.get_outcome(),
            world_from_base: convert_to_pose3(&self.pose),
            goal_m: self.room.goal,
            min_clearance_m: self.min_clearance_m,
        }
    }

    fn advance(&mut self, velocity: Velocity, step_s: f64) {
        self.stamp = self.stamp.add_seconds(step_s);
        self.velocity = velocity;
        if self.accident.is_some() {
            return;
        }
        self.pose *= velocity.integrate(step_s);
        self.odometry *= self.apply_odometry_drift(velocity).integrate(step_s);
        self.move_person(step_s);
        self.detect_accident();
    }

    fn take_measurements(&mut self) -> SimulatedMeasurements {
        let imu_sample = ImuSample {
            stamp: self.stamp,
            orientation: convert_to_pose3(&self.pose).rotation.coords.into(),
            angular_velocity: Vector::z() * self.velocity.angular_rad_s,
            acceleration: Vector::z() * GRAVITY_M_S2,
        };
        let odometry = OdometrySample {
            stamp: self.stamp,
            world_frame: ODOMETRY_FRAME.into(),
            base_frame: BASE_FRAME.into(),
            world_from_base: convert_to_pose3(&self.odometry),
            covariance: Default::default(),
        };
        SimulatedMeasurements { imu_samples: vec![imu_sample], odometry, velocity: self.velocity }
    }

    fn render_image(&self) -> RgbImage {
        self.render_view().frame.rgb
    }
}

/// The samples are independent views from random poses, annotated with [`SimulatedView::labels`].
impl DatasetGenerator for IndoorSimulator {
    type Annotation = GrayImage;

    fn generate_sample(&mut self, _index: u32, _fps: f64) -> DatasetSample<GrayImage> {
        let mut random = self.dataset_random.clone();
        self.randomize_pose(&mut random);
        self.dataset_random = random;
        let view = self.render_view();
        let mask = view.get_floor_mask();
        DatasetSample { image: view.frame.rgb, mask, imu_samples: Vec::new(), odometry: None, annotation: view.labels }
    }
}
