//! The results of an evaluation, for a dataset and for one frame.

use ndarray::Array2;
use serde_json::Value;

/// In a frame's error score, a missed obstacle counts 1, as does 1 % of wrong pixels. A false positive is less dangerous.
const FALSE_POSITIVE_WEIGHT: f64 = 0.25;

/// Metrics by name. A metric that the ground truth does not define is null.
pub type Metrics = serde_json::Map<String, Value>;

/// The evaluation of one frame.
pub struct FrameScore {
    /// Ranks the frames of the contact sheet. Higher is worse.
    pub error_score: f64,
    /// The text above the frame on the contact sheet.
    pub caption: String,
    /// The error of each pixel, if the task has a class of free space.
    pub pixel_errors: Option<Array2<Option<PixelError>>>,
}

impl FrameScore {
    /// Combines the scores of one frame against two forms of ground truth.
    pub fn merge(self, other: Self) -> Self {
        Self {
            error_score: self.error_score + other.error_score,
            caption: format!("{}; {}", self.caption, other.caption),
            pixel_errors: self.pixel_errors.or(other.pixel_errors),
        }
    }

    pub(super) fn weigh_obstacle_errors(missed_count: usize, false_count: usize) -> f64 {
        missed_count as f64 + FALSE_POSITIVE_WEIGHT * false_count as f64
    }
}

/// A misclassified pixel of water or floor.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PixelError {
    /// The pixel is predicted as free, but is not.
    FalsePositive,
    /// The pixel is free, but is not predicted as free.
    FalseNegative,
}

/// The numbers of successes and of trials.
#[derive(Clone, Copy, Default)]
pub struct SuccessRate {
    success_count: usize,
    pub total_count: usize,
}

impl SuccessRate {
    pub fn add_trial(&mut self, is_success: bool) {
        self.success_count += usize::from(is_success);
        self.total_count += 1;
    }

    pub fn to_metric(self) -> Value {
        round_metric(compute_percent(self.success_count, self.total_count))
    }
}

pub fn collect_metrics<const N: usize>(entries: [(&str, Value); N]) -> Metrics {
    entries.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// Rounds to three decimals. NaN becomes null.
pub fn round_metric(value: f64) -> Value {
    crate::round_to_thousandths(value).into()
}

/// Returns NaN for 0 of 0.
pub fn compute_percent(count: usize, total_count: usize) -> f64 {
    100.0 * count as f64 / total_count as f64
}
