//! Spreads the detector's tiles over the frames of a video, and carries each detection until its tile runs again.

use image::{GrayImage, RgbImage};

use super::create_forward_transform;
use super::template::Template;
use crate::estimation::FrameMotion;
use crate::inference::{DetectorNetwork, InferenceError};
use crate::perception::detection::{BoundingBox, Detection, MIN_SAME_OBJECT_IOU, Tile, detect_objects, plan_tiles};
use crate::time::Stamp;

/// The detector's budget of input pixels on video. Like the cost of the segmentation, it has a part for each frame and
/// a part for each second, so that the ratio of the two costs does not depend on the frame rate.
const BUDGET_PER_FRAME_PX: f32 = 6_000.0;
const BUDGET_PER_SECOND_PX: f32 = 150_000.0;
/// The weight of a new score that is lower than the track's. A higher one replaces it, so that no object is reported late.
const SCORE_DECAY_WEIGHT: f32 = 0.5;
/// A detection replaces a track's box if its score is at least this fraction of the track's.
const MIN_REPLACEMENT_SCORE_RATIO: f32 = 0.8;
/// A track is deleted below this score, or when its box has not been replaced for this many cycles of all tiles.
const MIN_TRACK_SCORE: f32 = 0.15;
const MAX_TRACK_AGE_CYCLES: usize = 2;
/// Somewhat above the limit of non-maximum suppression, so that two neighbors that move a little both remain.
const MIN_DUPLICATE_IOU: f32 = 0.35;

struct DetectionTrack {
    detection: Detection,
    template: Template,
    /// Whether the template matches the latest frame.
    is_visible: bool,
    /// The number of tiles that have run since the template was captured.
    age_tiles: usize,
}

impl DetectionTrack {
    fn new(detection: Detection, image: &RgbImage) -> Self {
        Self { detection, template: Template::capture(image, detection.bounds), is_visible: true, age_tiles: 0 }
    }

    /// Applies the result of `tile`, in which `matched` is the detection of this object.
    fn update(&mut self, tile: &Tile, matched: Option<Detection>, image: &RgbImage) {
        self.age_tiles += 1;
        if matched.is_none() && !tile.can_detect(self.detection.bounds) {
            return;
        }
        let new_score = matched.map_or_default(|detection| detection.get_score());
        let level_score = &mut self.detection.level_scores[tile.level as usize];
        *level_score = new_score.max(*level_score + SCORE_DECAY_WEIGHT * (new_score - *level_score));
        if let Some(detection) = matched
            && (!self.is_visible || new_score >= MIN_REPLACEMENT_SCORE_RATIO * self.detection.get_score())
        {
            *self = Self::new(Detection { level_scores: self.detection.level_scores, ..detection }, image);
        }
    }
}

/// Detects objects in a stream of frames. Tiles are scheduled by stamps and frame counts, never by the wall clock.
pub struct DetectionTracker {
    network: DetectorNetwork,
    tracks: Vec<DetectionTrack>,
    next_tile_index: usize,
    budget_px: f32,
    previous_stamp: Stamp,
}

impl DetectionTracker {
    /// Creates a tracker without tracks.
    pub fn new(network: DetectorNetwork) -> Self {
        Self { network, tracks: Vec::new(), next_tile_index: 0, budget_px: 0.0, previous_stamp: Stamp(0) }
    }

    /// Returns the detections in the next valid frame, whose segmentation is `mask`.
    ///
    /// All tiles run unless the frame continues a video.
    pub fn process_frame(
        &mut self,
        image: &RgbImage,
        mask: &GrayImage,
        frame: &FrameMotion,
    ) -> Result<Vec<Detection>, InferenceError> {
        let tiles = plan_tiles(mask);
        let interval_s = frame.stamp.seconds_since(self.previous_stamp).max(0.0) as f32;
        self.previous_stamp = frame.stamp;
        self.budget_px += BUDGET_PER_FRAME_PX + BUDGET_PER_SECOND_PX * interval_s;
        let cycle_area_px: f32 = tiles.iter().map(Tile::get_input_area_px).sum();
        if let Some(motion) = frame.motion.filter(|_| frame.is_continuous && self.budget_px < cycle_area_px) {
            self.predict_tracks(image, create_forward_transform(motion, image.dimensions()));
            self.run_due_tiles(image, &tiles)?;
            self.remove_duplicates();
        } else {
            let detections = detect_objects(&mut self.network, image, &tiles)?;
            self.tracks = detections.into_iter().map(|detection| DetectionTrack::new(detection, image)).collect();
            // Later frames repay this cycle, so that scene cuts do not raise the mean cost.
            let balance_px = if frame.is_continuous { 0.0 } else { -cycle_area_px };
            (self.next_tile_index, self.budget_px) = (0, balance_px);
        }
        Ok(self.tracks.iter().filter(|track| track.is_visible).map(|track| track.detection).collect())
    }

    fn predict_tracks(&mut self, image: &RgbImage, transform: impl Fn([f32; 2]) -> [f32; 2]) {
        let image_bounds = BoundingBox::from_image_size(image.dimensions());
        self.tracks.retain_mut(|track| {
            track.template.apply_transform(&transform);
            track.detection.is_propagated = true;
            track.is_visible = track.template.align_with(image);
            track.detection.bounds = track.template.get_bounds().intersect_with(image_bounds);
            track.detection.bounds.get_size().iter().all(|&side_px| side_px >= 1.0)
                && image_bounds.contains_point(track.template.get_bounds().get_center())
        });
    }

    fn run_due_tiles(&mut self, image: &RgbImage, tiles: &[Tile]) -> Result<(), InferenceError> {
        loop {
            let index = self.next_tile_index % tiles.len();
            let tile = tiles[index];
            if self.budget_px < tile.get_input_area_px() {
                return Ok(());
            }
            self.budget_px -= tile.get_input_area_px();
            self.next_tile_index = index + 1;
            let detections = detect_objects(&mut self.network, image, &[tile])?;
            self.update_tracks(&tile, detections, image);
            self.tracks.retain(|track| {
                track.detection.get_score() >= MIN_TRACK_SCORE && track.age_tiles <= MAX_TRACK_AGE_CYCLES * tiles.len()
            });
        }
    }

    /// Matches `detections` greedily, with priority for the tracks of the highest scores.
    fn update_tracks(&mut self, tile: &Tile, mut detections: Vec<Detection>, image: &RgbImage) {
        self.tracks.sort_by(|a, b| b.detection.get_score().total_cmp(&a.detection.get_score()));
        for track in &mut self.tracks {
            let ious = detections.iter().map(|detection| detection.bounds.compute_iou(track.detection.bounds));
            let best =
                ious.enumerate().filter(|&(_, iou)| iou >= MIN_SAME_OBJECT_IOU).max_by(|a, b| a.1.total_cmp(&b.1));
            track.update(tile, best.map(|(index, _)| detections.remove(index)), image);
        }
        self.tracks.extend(detections.into_iter().map(|detection| DetectionTrack::new(detection, image)));
    }

    /// Two tracks can drift onto one object. The one that the detector has confirmed last is kept.
    fn remove_duplicates(&mut self) {
        self.tracks.sort_by_key(|track| (!track.is_visible, track.age_tiles));
        let mut kept_bounds: Vec<BoundingBox> = Vec::new();
        self.tracks.retain(|track| {
            let bounds = track.detection.bounds;
            let is_unique = kept_bounds.iter().all(|other| other.compute_iou(bounds) < MIN_DUPLICATE_IOU);
            kept_bounds.extend(is_unique.then_some(bounds));
            is_unique
        });
    }
}
