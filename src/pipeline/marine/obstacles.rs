//! The candidate obstacles of a frame: those of the segmentation, combined with those of the detector.

use image::GrayImage;

use super::config::HorizonConfig;
use crate::inference::{DetectorNetwork, Engine, InferenceError};
use crate::perception::complexity::{compute_land_fraction, compute_largest_obstacle_fraction};
use crate::perception::detection::{
    Obstacle, extract_mask_obstacles, fuse_obstacles, is_possible_bow, measure_appearances,
};
use crate::perception::water::ClassScores;
use crate::pipeline::preprocessor::PreparedFrame;
use crate::pipeline::processor::PipelineError;
use crate::pipeline::resources::{ReadFile, load_detector};
use crate::tracking::DetectionTracker;

/// The complexity model was calibrated without the components that are wider than this fraction of the image.
const MAX_FLOATING_WIDTH_FRACTION: f64 = 0.6;

/// The complexity features that depend on the mask. They exclude the detector, so they are the same without it.
#[derive(Clone, Copy, Default)]
pub(super) struct MaskFeatures {
    pub land_fraction: f64,
    pub largest_obstacle_fraction: f64,
}

pub(super) struct ObstacleStage {
    detection_tracker: Option<DetectionTracker>,
    /// With `own_boat_mask`, an obstacle at the bottom edge is known not to be the robot's own bow.
    has_configured_ego_mask: bool,
}

impl ObstacleStage {
    /// The detector runs on `detector_engine`. Without one, obstacles come from the segmentation alone.
    pub fn create(
        config: &HorizonConfig,
        detector_engine: Option<&Engine>,
        read_file: ReadFile,
    ) -> Result<Self, PipelineError> {
        let network: Option<DetectorNetwork> =
            detector_engine.map(|engine| load_detector(&config.model, engine, read_file)).transpose()?;
        Ok(Self {
            detection_tracker: network.map(DetectionTracker::new),
            has_configured_ego_mask: !config.own_boat_mask.is_empty(),
        })
    }

    /// Returns the obstacles of a valid frame, without ids or ranges, and adds the detector's objects to `mask`.
    pub fn process_frame(
        &mut self,
        prepared: &PreparedFrame,
        scores: &ClassScores,
        mask: &mut GrayImage,
    ) -> Result<(Vec<Obstacle>, MaskFeatures), InferenceError> {
        let (image, motion) = (&prepared.frame.rgb, &prepared.motion);
        let mask_obstacles = extract_mask_obstacles(image, scores, mask);
        let features = compute_mask_features(&mask_obstacles, mask);
        let detections = match &mut self.detection_tracker {
            Some(tracker) => tracker.process_frame(image, mask, motion)?,
            None => Vec::new(),
        };
        let mut obstacles = fuse_obstacles(&detections, mask_obstacles, image, mask);
        measure_appearances(&mut obstacles, image, mask);
        if !motion.is_continuous {
            obstacles.retain(|obstacle| self.can_start_track(obstacle, mask));
        }
        Ok((obstacles, features))
    }

    /// An obstacle in the position of a bow is reported only if it was tracked there from elsewhere.
    pub fn can_start_track(&self, obstacle: &Obstacle, mask: &GrayImage) -> bool {
        self.has_configured_ego_mask || !is_possible_bow(obstacle, mask)
    }
}

fn compute_mask_features(mask_obstacles: &[Obstacle], mask: &GrayImage) -> MaskFeatures {
    let max_width_px = MAX_FLOATING_WIDTH_FRACTION * f64::from(mask.width());
    let objects: Vec<Obstacle> =
        mask_obstacles.iter().filter(|obstacle| obstacle.box_px[2] < max_width_px).cloned().collect();
    MaskFeatures {
        land_fraction: compute_land_fraction(mask),
        largest_obstacle_fraction: compute_largest_obstacle_fraction(&objects, mask),
    }
}
