//! The marine processor: water, sky, obstacles and the horizon, from a boat's camera and an optional IMU.

mod attitude;
mod camera;
mod camera_coordinates;
mod config;
mod obstacles;
mod ranging;
mod result;
mod segmenter;
mod world_model;

use image::GrayImage;

use self::attitude::{AttitudeInputs, AttitudeStage};
use self::camera::UprightCamera;
use self::camera_coordinates::rotate_result;
pub use self::config::{HorizonConfig, WaterMethod};
use self::obstacles::{MaskFeatures, ObstacleStage};
pub use self::ranging::RangeError;
use self::ranging::locate_obstacles;
pub use self::result::{MarinePerceptionResult, MarineStatus};
use self::segmenter::WaterSegmenter;
use self::world_model::{Observation, WorldModel};
use super::preprocessor::{PreparedFrame, Preprocessor, rotate_frame};
use super::processor::{LabelImage, PipelineError, Processor};
use super::resources::{ReadFile, load_ego_mask};
use super::sensor_data::SensorData;
use super::status::{Severity, Status};
use crate::config::Config;
use crate::estimation::{PoseEstimate, SceneDistance};
use crate::geometry::ImageRotation;
use crate::imgproc::texture::TextureFeatures;
use crate::imgproc::{EgoMask, Frame, UNKNOWN};
use crate::mapping::OccupancyGrid;
use crate::perception::complexity::{ComplexityFeatures, fit_shore_tilt_deg};
use crate::perception::detection::{LearnedEgoMask, Obstacle};
use crate::perception::horizon::Horizon;
use crate::perception::water::{ClassScores, trace_water_edge};
use crate::round_to_thousandths;

/// Computes a [`MarinePerceptionResult`] for each frame.
pub struct HorizonProcessor {
    config: HorizonConfig,
    segmenter: WaterSegmenter,
    ego_mask: EgoMask,
    /// `None` if `own_boat_mask` overrides it.
    learned_ego_mask: Option<LearnedEgoMask>,
    preprocessor: Preprocessor,
    attitude_stage: AttitudeStage,
    obstacle_stage: ObstacleStage,
    world_model: WorldModel,
    /// Of the latest frame.
    mask_features: MaskFeatures,
    /// Computed on demand, at most once between two keyframes.
    texture: Option<TextureFeatures>,
    /// For a rotated camera, the rotation and the result of the latest upright frame.
    upright_result: Option<(ImageRotation, MarinePerceptionResult)>,
}

impl Processor for HorizonProcessor {
    type Config = HorizonConfig;
    type Output = MarinePerceptionResult;
    const NODE_NAME: &str = "horizon_node";
    const LABEL_IMAGE_NAMES: &[&str] = &["masks"];

    fn create(config: &HorizonConfig, read_file: ReadFile) -> Result<Self, PipelineError> {
        let mut processor = Self::create_without_detector(config, read_file)?;
        processor.obstacle_stage = ObstacleStage::create(config, processor.segmenter.get_engine(), read_file)?;
        Ok(processor)
    }

    fn inherit_state(&mut self, previous: Self) {
        (self.preprocessor, self.world_model) = (previous.preprocessor, previous.world_model);
        if self.config.imu == previous.config.imu && self.config.field_of_view_deg == previous.config.field_of_view_deg
        {
            self.attitude_stage = previous.attitude_stage;
        }
        if self.learned_ego_mask.is_some() {
            self.learned_ego_mask = Some(previous.learned_ego_mask.unwrap_or_default());
        }
    }

    fn process(&mut self, frame: &Frame, sensors: &SensorData) -> Result<MarinePerceptionResult, PipelineError> {
        let prepared = self.preprocessor.prepare_frame(frame, sensors, self.segmenter.get_input_size())?;
        let camera = UprightCamera::create(sensors, &self.config, frame.rgb.dimensions(), prepared.rotation);
        let (result, estimate) = self.process_upright(&prepared, sensors, &camera)?;
        self.upright_result = None;
        if prepared.rotation == ImageRotation::IDENTITY {
            return Ok(result);
        }
        let rotated_result = rotate_result(&result, estimate, &camera.model, prepared.rotation.invert(), &self.config);
        self.upright_result = Some((prepared.rotation, result));
        Ok(rotated_result)
    }

    fn list_statuses(&self, MarinePerceptionResult { status, .. }: &MarinePerceptionResult) -> Vec<Status> {
        let mut statuses = status.list_input_statuses();
        if let Some(offset_deg) = status.imu_offset_deg {
            statuses.push(Status::new("imu_offset_deg", Severity::Ok, format!("{offset_deg:.2}")));
        }
        // Many boats do not need ranges, so their absence is a fault only if they were configured.
        let severity = if self.config.camera_height_m > 0.0 { Severity::Warning } else { Severity::Info };
        statuses.push(match &status.range_error {
            Some(error) => Status::new("ranges", severity, format!("unknown: {error}")),
            None => Status::new("ranges", Severity::Ok, "known"),
        });
        statuses
    }

    fn list_label_images(result: &MarinePerceptionResult) -> Vec<LabelImage<'_>> {
        vec![LabelImage::Mask(&result.mask)]
    }
}

impl HorizonProcessor {
    /// Creates a processor whose obstacles come from the segmentation alone. Its complexity features are the same.
    pub fn create_without_detector(config: &HorizonConfig, read_file: ReadFile) -> Result<Self, PipelineError> {
        config.validate()?;
        Ok(Self {
            config: config.clone(),
            segmenter: WaterSegmenter::create(config, read_file)?,
            ego_mask: load_ego_mask("own_boat_mask", &config.own_boat_mask, read_file)?,
            learned_ego_mask: config.own_boat_mask.is_empty().then(LearnedEgoMask::default),
            preprocessor: Preprocessor::new(SceneDistance::Far),
            attitude_stage: AttitudeStage::default(),
            world_model: WorldModel::default(),
            obstacle_stage: ObstacleStage::create(config, None, read_file)?,
            mask_features: MaskFeatures::default(),
            texture: None,
            upright_result: None,
        })
    }

    /// The parameters in use.
    pub fn get_config(&self) -> &HorizonConfig {
        &self.config
    }

    /// The map of the water after the frame that was processed last. `None` until a frame has had ranges.
    pub fn get_grid(&self) -> Option<&OccupancyGrid> {
        self.world_model.get_grid()
    }

    /// Computes the complexity features of the frame that was processed last. `None` with the `gmm` method.
    pub fn compute_complexity_features(
        &mut self,
        frame: &Frame,
        result: &MarinePerceptionResult,
    ) -> Option<ComplexityFeatures> {
        let WaterSegmenter::Learned(models) = &self.segmenter else { return None };
        let (rotation, result) = match &self.upright_result {
            Some((rotation, upright_result)) => (*rotation, upright_result),
            None => (ImageRotation::IDENTITY, result),
        };
        Some(ComplexityFeatures {
            is_continuous: result.status.is_continuous,
            confidence: result.confidence,
            element_logits: models.element_logits.filter(|_| result.status.quality_error.is_none()),
            texture: *self.texture.get_or_insert_with(|| TextureFeatures::compute(&rotate_frame(frame, rotation).rgb)),
            land_fraction: self.mask_features.land_fraction,
            largest_obstacle_fraction: self.mask_features.largest_obstacle_fraction,
            tilt_deg: result.horizon.as_ref().map(|horizon| horizon.tilt_deg),
            shore_tilt_deg: fit_shore_tilt_deg(&result.water_edge, result.mask.width()),
            roll_rate_deg_s: result.status.roll_rate_deg_s,
        })
    }

    fn process_upright(
        &mut self,
        prepared: &PreparedFrame,
        sensors: &SensorData,
        camera: &UprightCamera,
    ) -> Result<(MarinePerceptionResult, Option<PoseEstimate>), PipelineError> {
        let PreparedFrame { frame, motion, .. } = prepared;
        if motion.has_time_reset {
            self.attitude_stage = AttitudeStage::default();
        }
        let inputs = AttitudeInputs { prepared, sensors, camera, config: &self.config };
        let confirmed_attitude = self.attitude_stage.get_confirmed_attitude(&inputs);
        let segmentation = self.segmenter.segment(prepared, confirmed_attitude.zip(Some(&camera.model)))?;
        let quality_error = segmentation.scores.as_ref().err().copied();
        let mut scores = segmentation.scores.ok();
        if segmentation.is_keyframe || scores.is_none() {
            self.texture = None;
        }
        let attitude = self.attitude_stage.process_frame(&inputs, scores.as_mut());
        let pose = attitude.pose;

        let mut mask = self.create_mask(prepared, scores.as_ref());
        let water_edge = trace_water_edge(&frame.rgb, &mask);
        let mut candidates;
        (candidates, self.mask_features) = match &scores {
            Some(scores) => self.obstacle_stage.process_frame(prepared, scores, &mut mask)?,
            None => Default::default(),
        };
        let metric_model = camera.get_metric_model();
        let plane = (metric_model.clone())
            .and_then(|model| locate_obstacles(&mut candidates, &mask, model, pose.as_ref(), &self.config));
        if let Some(scores) = &scores {
            scores.mark_uncertain_water(&frame.rgb, &mut mask);
        }

        let observation = Observation {
            motion,
            mask: &mask,
            camera: metric_model.as_ref().ok(),
            pose: pose.as_ref(),
            plane: plane.as_ref().ok(),
            dip_margin_rad: (attitude.rough_sigma_rad - self.config.attitude_error_deg.to_radians()).max(0.0),
            odometry: sensors.odometry.as_ref(),
            imu_yaw_rad: attitude.imu_yaw_rad,
        };
        let can_start_track = |obstacle: &Obstacle| self.obstacle_stage.can_start_track(obstacle, &mask);
        let world = self.world_model.update(&observation, scores.is_some().then_some(candidates), can_start_track);

        let convert_to_deg = |angle_rad: f64| round_to_thousandths(angle_rad.to_degrees());
        let result = MarinePerceptionResult {
            horizon: attitude.estimate.and_then(|estimate| Horizon::project(&estimate, &camera.model)),
            roll_deg: pose.map(|pose| convert_to_deg(pose.attitude.get_roll_rad())),
            pitch_deg: pose.map(|pose| convert_to_deg(pose.attitude.get_pitch_rad())),
            attitude_sigma_deg: pose.map(|pose| convert_to_deg(pose.get_tilt_sigma_rad())),
            confidence: scores.map_or_default(|scores| round_to_thousandths(f64::from(scores.compute_confidence()))),
            water_edge: water_edge.into_iter().map(|point| point.map(round_to_thousandths)).collect(),
            obstacles: world.tracking.obstacles,
            scan: world.scan,
            em_iterations: segmentation.em_iterations,
            tracks: world.tracking.objects,
            ego: world.ego,
            mask,
            pose,
            plane: plane.as_ref().ok().copied(),
            frame_from_optical: sensors.image_axes.get_frame_from_optical(),
            status: MarineStatus {
                quality_error,
                imu_rejection: attitude.imu_rejection,
                is_default_mounting_confirmed: attitude.is_default_mounting_confirmed,
                calibration_error: camera.calibration_error.clone(),
                imu_offset_deg: attitude.imu_offset_deg,
                range_error: plane.err(),
                is_continuous: motion.is_continuous,
                roll_rate_deg_s: motion.roll_rate_deg_s,
                is_keyframe: segmentation.is_keyframe,
            },
        };
        Ok((result, attitude.estimate))
    }

    fn create_mask(&mut self, prepared: &PreparedFrame, scores: Option<&ClassScores>) -> GrayImage {
        let image = &prepared.frame.rgb;
        let Some(scores) = scores else {
            return GrayImage::from_pixel(image.width(), image.height(), [UNKNOWN].into());
        };
        let mut mask = scores.to_mask(image);
        match &mut self.learned_ego_mask {
            Some(learned) => {
                learned.update(&prepared.motion, &mask);
                learned.apply(&mut mask);
            }
            None => prepared.apply_ego_mask(&mut self.ego_mask, &mut mask),
        }
        mask
    }
}
