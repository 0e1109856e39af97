//! Runs the detector's network on tiles, and merges its predictions into one detection for each object.

use image::RgbImage;

use super::bounding_box::BoundingBox;
use super::color::classify_color;
use super::obstacle::{BuoyColor, ObstacleClass};
use super::tiles::{LEVEL_COUNT, Tile, TileLevel};
use crate::inference::{CellPrediction, DetectorNetwork, InferenceError};

/// Two boxes with at least this IoU describe the same object.
pub const MIN_SAME_OBJECT_IOU: f32 = 0.3;
/// Only predictions that agree this well with the best one contribute to its box, class and color.
const MIN_VOTE_IOU: f32 = 0.5;
/// Far below the thresholds for reporting, since the segmentation can confirm a weak detection.
const MIN_CANDIDATE_SCORE: f32 = 0.15;
/// Bounds the cost of merging and tracking. A crowded marina has fewer distinguishable boats.
const MAX_DETECTION_COUNT: usize = 100;
/// These correct the class frequencies of training. People are far rarer on the water than in the training tiles. An
/// object twice as tall as wide is more often a spar buoy, which the datasets lack, than a sail.
const PERSON_PRIOR_LOGIT: f32 = -2.0;
const SPAR_PRIOR_LOGIT: f32 = 3.0;
const CLASSES: [ObstacleClass; 3] = [ObstacleClass::Boat, ObstacleClass::Buoy, ObstacleClass::Person];

/// A possible object, before any threshold is applied.
#[derive(Clone, Copy, Debug)]
pub struct Detection {
    /// In image pixels.
    pub bounds: BoundingBox,
    /// The best score at each [`TileLevel`], from 0 to 1.
    pub level_scores: [f32; LEVEL_COUNT],
    /// Boat, buoy or person.
    pub class: ObstacleClass,
    /// `None` unless `class` is buoy.
    pub color: Option<BuoyColor>,
    /// Whether the box was carried over from an earlier frame.
    pub is_propagated: bool,
}

impl Detection {
    /// The best score at any level.
    pub fn get_score(&self) -> f32 {
        self.level_scores.into_iter().fold(0.0, f32::max)
    }
}

struct Candidate {
    bounds: BoundingBox,
    level: TileLevel,
    prediction: CellPrediction,
}

/// Detects the objects in `tiles` of `image`, in descending order of score.
pub fn detect_objects(
    network: &mut DetectorNetwork,
    image: &RgbImage,
    tiles: &[Tile],
) -> Result<Vec<Detection>, InferenceError> {
    let mut candidates = Vec::new();
    for tile in tiles {
        for prediction in network.predict_objects(&tile.extract_input(image), MIN_CANDIDATE_SCORE)? {
            let bounds = tile.convert_to_image_box(prediction.center_px, prediction.size_px);
            if bounds.get_area() >= 1.0 && tile.can_detect(bounds) {
                candidates.push(Candidate { bounds, level: tile.level, prediction });
            }
        }
    }
    candidates.sort_by(|a, b| b.prediction.score.total_cmp(&a.prediction.score));

    // Non-maximum suppression with box voting.
    let mut detections = Vec::new();
    while let Some(best_bounds) = candidates.first().map(|best| best.bounds)
        && detections.len() < MAX_DETECTION_COUNT
    {
        let is_duplicate = |candidate: &mut Candidate| candidate.bounds.compute_iou(best_bounds) >= MIN_SAME_OBJECT_IOU;
        let duplicates = candidates.extract_if(.., is_duplicate);
        let voters: Vec<_> = duplicates.filter(|voter| voter.bounds.compute_iou(best_bounds) >= MIN_VOTE_IOU).collect();
        detections.push(merge_candidates(&voters, image));
    }
    Ok(detections)
}

fn merge_candidates(voters: &[Candidate], image: &RgbImage) -> Detection {
    let [left, top, right, bottom] = compute_weighted_mean(voters, |Candidate { bounds, .. }| {
        [bounds.left, bounds.top, bounds.right, bounds.bottom]
    });
    let bounds = BoundingBox { left, top, right, bottom };
    let class = select_class(compute_weighted_mean(voters, |voter| voter.prediction.class_logits), bounds);
    let color = (class == ObstacleClass::Buoy)
        .then(|| classify_color(image, bounds, compute_weighted_mean(voters, |voter| voter.prediction.color_logits)));
    let mut level_scores = [0.0_f32; LEVEL_COUNT];
    for voter in voters {
        let score = &mut level_scores[voter.level as usize];
        *score = score.max(voter.prediction.score);
    }
    Detection { bounds, level_scores, class, color, is_propagated: false }
}

fn select_class([boat, buoy, person]: [f32; 3], bounds: BoundingBox) -> ObstacleClass {
    let [width, height] = bounds.get_size();
    let slenderness = (height / width - 1.0).clamp(0.0, 1.0);
    let scored_classes =
        CLASSES.into_iter().zip([boat, buoy + SPAR_PRIOR_LOGIT * slenderness, person + PERSON_PRIOR_LOGIT]);
    scored_classes.max_by(|a, b| a.1.total_cmp(&b.1)).map_or_default(|(class, _)| class)
}

/// The weights are the squared scores, so that the many weak cells around an object do not outweigh its center.
fn compute_weighted_mean<const N: usize>(
    voters: &[Candidate],
    get_values: impl Fn(&Candidate) -> [f32; N],
) -> [f32; N] {
    let get_weight = |voter: &Candidate| voter.prediction.score.powi(2);
    let total_weight: f32 = voters.iter().map(get_weight).sum();
    std::array::from_fn(|index| {
        voters.iter().map(|voter| get_weight(voter) * get_values(voter)[index]).sum::<f32>() / total_weight
    })
}
