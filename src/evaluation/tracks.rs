//! Metrics of tracked obstacles against the true objects of a sequence: ids, confirmation, ranges and velocities.

use std::collections::{BTreeMap, HashSet};

use super::boxes::take_best_match;
use super::metrics::{Metrics, SuccessRate, collect_metrics, round_metric};
use super::statistics::{compute_mean, compute_median, compute_quantile};
use crate::geometry::Point2;
use crate::io::formats::frame_truth::{FrameTruth, TrueObject};
use crate::perception::detection::{Obstacle, ObstacleClass};

/// An object is due for confirmation once it is this near and this visible.
const MAX_CONFIRMATION_RANGE_M: f64 = 15.0;
const MIN_CONFIRMATION_VISIBLE_FRACTION: f64 = 0.5;
/// The time in which a boat at 1.5 m/s moves by about its own length.
const CONFIRMATION_DEADLINE_S: f64 = 0.5;
/// The nearest point and the center of a partly hidden object cannot be measured.
const MIN_MEASURABLE_VISIBLE_FRACTION: f64 = 0.9;
/// A velocity is scored once its track has had this time to converge.
const MIN_VELOCITY_TRACK_AGE_S: f64 = 3.0;
/// Covers the whole passage of a boat that crosses a 70 degree view at 15 m.
const MAX_VELOCITY_RANGE_M: f64 = 20.0;
/// Keeps a rounding error from moving a frame across a time limit.
const TIME_TOLERANCE_S: f64 = 1e-6;

/// The frame of the reported velocities.
#[derive(Clone, Copy)]
pub enum VelocityFrame {
    /// With odometry.
    World,
    /// Without odometry, relative to the camera.
    Camera,
}

/// What has been reported of one true object.
#[derive(Default)]
struct ObjectHistory {
    /// The time of the first match, by the reported id.
    first_match_times_s: BTreeMap<u32, f64>,
    /// The times of the first and the last frame in which the object was due for confirmation.
    due_interval_s: Option<(f64, f64)>,
    confirmation_time_s: Option<f64>,
}

/// Accumulates matches over frames.
#[derive(Default)]
pub struct TrackEvaluator {
    /// By sequence index and true id.
    histories: BTreeMap<(usize, u32), ObjectHistory>,
    /// The sequence index and the id of every reported obstacle.
    reported_ids: HashSet<(usize, u32)>,
    range_coverage: SuccessRate,
    range_errors_percent: Vec<f64>,
    range_sigmas_percent: Vec<f64>,
    velocity_availability: SuccessRate,
    moving_velocity_errors_m_s: Vec<f64>,
    fixed_velocity_errors_m_s: Vec<f64>,
}

impl TrackEvaluator {
    /// Matches each true object in turn to the remaining obstacle with the highest IoU. The shore is left out.
    pub fn add_frame(
        &mut self,
        sequence_index: usize,
        truth: &FrameTruth,
        obstacles: &[Obstacle],
        frame: VelocityFrame,
    ) {
        let mut unmatched: Vec<&Obstacle> =
            obstacles.iter().filter(|obstacle| obstacle.class_name != ObstacleClass::Shore).collect();
        self.reported_ids.extend(unmatched.iter().map(|obstacle| (sequence_index, obstacle.id)));
        for object in truth.objects.iter().filter(|object| object.class_name != ObstacleClass::Shore) {
            let obstacle = take_best_match(object.box_px, &mut unmatched);
            let history = self.histories.entry((sequence_index, object.id)).or_default();
            history.update_confirmation(truth.time_s, object, obstacle.is_some());
            let Some(obstacle) = obstacle else { continue };
            let track_age_s = truth.time_s - *history.first_match_times_s.entry(obstacle.id).or_insert(truth.time_s);
            if object.visible_fraction < MIN_MEASURABLE_VISIBLE_FRACTION {
                continue;
            }
            self.add_range(object, obstacle);
            if track_age_s + TIME_TOLERANCE_S >= MIN_VELOCITY_TRACK_AGE_S && object.range_m <= MAX_VELOCITY_RANGE_M {
                self.add_velocity(object, obstacle, frame);
            }
        }
    }

    /// Computes the metrics of all frames so far.
    pub fn compute_metrics(&self) -> Metrics {
        let compute_rms =
            |errors: &[f64]| compute_mean(&errors.iter().map(|error| error * error).collect::<Vec<_>>()).sqrt();
        let mut metrics = self.compute_id_metrics();
        metrics.extend(self.compute_confirmation_metrics());
        metrics.extend(collect_metrics([
            ("range_count", self.range_errors_percent.len().into()),
            ("range_within_two_sigmas_percent", self.range_coverage.to_metric()),
            ("range_error_median_percent", round_metric(compute_median(&self.range_errors_percent))),
            ("range_sigma_median_percent", round_metric(compute_median(&self.range_sigmas_percent))),
            ("velocity_known_percent", self.velocity_availability.to_metric()),
            ("moving_velocity_count", self.moving_velocity_errors_m_s.len().into()),
            ("moving_velocity_error_m_s", round_metric(compute_rms(&self.moving_velocity_errors_m_s))),
            ("fixed_velocity_error_m_s", round_metric(compute_rms(&self.fixed_velocity_errors_m_s))),
        ]));
        metrics
    }

    fn add_range(&mut self, object: &TrueObject, obstacle: &Obstacle) {
        let Some((range_m, sigma_m)) = obstacle.range_m.zip(obstacle.range_sigma_m) else { return };
        let error_m = (range_m - object.range_m).abs();
        self.range_coverage.add_trial(error_m <= 2.0 * sigma_m);
        self.range_errors_percent.push(100.0 * error_m / object.range_m);
        self.range_sigmas_percent.push(100.0 * sigma_m / object.range_m);
    }

    fn add_velocity(&mut self, object: &TrueObject, obstacle: &Obstacle, frame: VelocityFrame) {
        self.velocity_availability.add_trial(obstacle.velocity_m_s.is_some());
        let true_velocity_m_s = Point2::from(match frame {
            VelocityFrame::World => object.velocity_m_s,
            VelocityFrame::Camera => object.relative_velocity_m_s,
        });
        let errors_m_s = match object.velocity_m_s == [0.0; 2] {
            true => &mut self.fixed_velocity_errors_m_s,
            false => &mut self.moving_velocity_errors_m_s,
        };
        errors_m_s
            .extend(obstacle.velocity_m_s.map(|velocity_m_s| (Point2::from(velocity_m_s) - true_velocity_m_s).norm()));
    }

    fn compute_id_metrics(&self) -> Metrics {
        let id_counts = self.histories.values().map(|history| history.first_match_times_s.len() as f64);
        let id_counts: Vec<f64> = id_counts.filter(|&id_count| id_count > 0.0).collect();
        collect_metrics([
            ("tracked_object_count", id_counts.len().into()),
            ("reported_id_count", self.reported_ids.len().into()),
            ("ids_per_object", round_metric(compute_mean(&id_counts))),
            ("ids_per_object_strict", round_metric(self.reported_ids.len() as f64 / id_counts.len() as f64)),
        ])
    }

    fn compute_confirmation_metrics(&self) -> Metrics {
        let times_s: Vec<f64> = self.histories.values().filter_map(|history| history.confirmation_time_s).collect();
        let unconfirmed_count = self.histories.values().filter(|history| history.is_overdue()).count();
        collect_metrics([
            ("confirmed_object_count", times_s.len().into()),
            ("unconfirmed_object_count", unconfirmed_count.into()),
            ("confirmation_median_s", round_metric(compute_median(&times_s))),
            ("confirmation_max_s", round_metric(compute_quantile(&times_s, 1.0))),
        ])
    }
}

impl ObjectHistory {
    fn update_confirmation(&mut self, time_s: f64, object: &TrueObject, is_matched: bool) {
        if object.range_m <= MAX_CONFIRMATION_RANGE_M && object.visible_fraction >= MIN_CONFIRMATION_VISIBLE_FRACTION {
            self.due_interval_s.get_or_insert((time_s, time_s)).1 = time_s;
        }
        if is_matched && let Some((first_due_s, _)) = self.due_interval_s {
            self.confirmation_time_s.get_or_insert(time_s - first_due_s);
        }
    }

    /// An object that was due for less than the deadline, as at the end of a sequence, is not overdue.
    fn is_overdue(&self) -> bool {
        let is_long = |(first_s, last_s): (f64, f64)| last_s - first_s + TIME_TOLERANCE_S >= CONFIRMATION_DEADLINE_S;
        self.confirmation_time_s.is_none() && self.due_interval_s.is_some_and(is_long)
    }
}
