//! Metrics of detected objects against labelled bounding boxes.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::metrics::{FrameScore, Metrics, SuccessRate, collect_metrics, round_metric};
use crate::io::formats::box_labels::BoxLabel;
use crate::perception::detection::{Obstacle, ObstacleClass};

/// Lower than the usual 0.5, because an error of two pixels halves the IoU of a distant object.
const MIN_MATCH_IOU: f64 = 0.3;
/// A smaller object need not be detected.
const MIN_RECALL_SIDE_PX: f64 = 8.0;
/// An unmatched detection with this fraction of its area in a labelled box is a part of that object.
const MIN_PART_FRACTION: f64 = 0.5;

/// Accumulates matches over frames.
#[derive(Default)]
pub struct BoxEvaluator {
    frame_count: usize,
    recall_by_class: BTreeMap<String, SuccessRate>,
    class_accuracy: SuccessRate,
    color_accuracy: SuccessRate,
    false_positive_count: usize,
    /// The ids that matched each labelled track, by sequence index and track name.
    matched_ids: HashMap<(usize, String), HashSet<u32>>,
}

impl BoxEvaluator {
    /// Matches each label in turn to the remaining detection with the highest IoU.
    ///
    /// Track names are unique within the sequence `sequence_index`.
    pub fn add_frame(&mut self, sequence_index: usize, labels: &[BoxLabel], obstacles: &[Obstacle]) -> FrameScore {
        let mut unmatched: Vec<&Obstacle> =
            obstacles.iter().filter(|obstacle| obstacle.class_name != ObstacleClass::Shore).collect();
        let mut missed_count = 0;
        for label in labels {
            let detection = take_best_match(label.box_px, &mut unmatched);
            let [_, _, width_px, height_px] = label.box_px;
            if width_px.min(height_px) >= MIN_RECALL_SIDE_PX && !label.is_truncated {
                self.recall_by_class.entry(label.class_name.clone()).or_default().add_trial(detection.is_some());
                missed_count += usize::from(detection.is_none());
            }
            if let Some(detection) = detection {
                self.add_match(sequence_index, label, detection);
            }
        }
        let false_count = unmatched.iter().filter(|detection| !is_part_of_any(detection, labels)).count();
        self.false_positive_count += false_count;
        self.frame_count += 1;
        FrameScore {
            error_score: FrameScore::weigh_obstacle_errors(missed_count, false_count),
            caption: format!("boxes: {missed_count} missed, {false_count} false"),
            pixel_errors: None,
        }
    }

    /// Computes the metrics of all frames so far.
    pub fn compute_metrics(&self) -> Metrics {
        let mut metrics = Metrics::new();
        for (class_name, recall) in &self.recall_by_class {
            metrics.insert(format!("{class_name}_count"), recall.total_count.into());
            metrics.insert(format!("{class_name}_recall"), recall.to_metric());
        }
        metrics.extend(collect_metrics([
            ("class_accuracy", self.class_accuracy.to_metric()),
            ("color_accuracy", self.color_accuracy.to_metric()),
            ("false_positives_per_frame", round_metric(self.false_positive_count as f64 / self.frame_count as f64)),
        ]));
        if !self.matched_ids.is_empty() {
            let id_count: usize = self.matched_ids.values().map(HashSet::len).sum();
            metrics.insert("ids_per_track".into(), round_metric(id_count as f64 / self.matched_ids.len() as f64));
        }
        metrics
    }

    fn add_match(&mut self, sequence_index: usize, label: &BoxLabel, detection: &Obstacle) {
        self.class_accuracy.add_trial(detection.class_name.get_name() == label.class_name);
        if let Some(true_color) = &label.color {
            self.color_accuracy.add_trial(detection.color.is_some_and(|color| color.get_name() == true_color));
        }
        if let Some(track) = &label.track {
            self.matched_ids.entry((sequence_index, track.clone())).or_default().insert(detection.id);
        }
    }
}

/// Removes and returns the first detection with the highest IoU, if that is high enough.
pub(super) fn take_best_match<'a>(box_px: [f64; 4], detections: &mut Vec<&'a Obstacle>) -> Option<&'a Obstacle> {
    let ious = detections.iter().map(|detection| compute_iou(detection.box_px, box_px)).enumerate();
    let (index, _) = ious.filter(|&(_, iou)| iou >= MIN_MATCH_IOU).min_by(|(_, a), (_, b)| b.total_cmp(a))?;
    Some(detections.remove(index))
}

fn is_part_of_any(detection: &Obstacle, labels: &[BoxLabel]) -> bool {
    let area_px = compute_area(detection.box_px);
    labels.iter().any(|label| compute_intersection(detection.box_px, label.box_px) / area_px >= MIN_PART_FRACTION)
}

fn compute_iou(a: [f64; 4], b: [f64; 4]) -> f64 {
    let intersection = compute_intersection(a, b);
    intersection / (compute_area(a) + compute_area(b) - intersection)
}

fn compute_intersection(a: [f64; 4], b: [f64; 4]) -> f64 {
    let compute_overlap = |axis: usize| {
        let end = (a[axis] + a[axis + 2]).min(b[axis] + b[axis + 2]);
        (end - a[axis].max(b[axis])).max(0.0)
    };
    compute_overlap(0) * compute_overlap(1)
}

fn compute_area([_, _, width, height]: [f64; 4]) -> f64 {
    width * height
}
