//! Metrics of laser scans against the true waterlines.

use std::ops::RangeInclusive;

use super::metrics::{FrameScore, Metrics, SuccessRate, compute_percent, round_metric};
use crate::io::formats::frame_truth::TrueScan;
use crate::mapping::Scan;

/// The ranges at which a small boat decides how to steer.
const SCORED_RANGES_M: RangeInclusive<f64> = 3.0..=15.0;
/// From 1 m up, an attitude error of 0.5 degrees changes a range of 15 m by 13 to 15 %.
const NORMAL_TOLERANCE: Tolerance = Tolerance { suffix: "", bearing_deg: 0.5, range_fraction: 0.2 };
/// One beam, for the quantization of an object's outline, and half the range error.
const STRICT_TOLERANCE: Tolerance = Tolerance { suffix: "_strict", bearing_deg: 0.25, range_fraction: 0.1 };
/// Keeps a rounding error from excluding a beam that is exactly at the bearing tolerance.
const BEAM_INDEX_TOLERANCE: f64 = 1e-3;

/// The differences within which a return and a true waterline match.
#[derive(Clone, Copy)]
struct Tolerance {
    /// Ends the names of the metrics.
    suffix: &'static str,
    bearing_deg: f64,
    /// Of the true range.
    range_fraction: f64,
}

impl Tolerance {
    fn is_range_match(self, range_m: f64, true_range_m: f64) -> bool {
        (range_m - true_range_m).abs() <= self.range_fraction * true_range_m
    }
}

/// Evenly spaced ranges: infinite where the water is open, and NaN where that is unknown.
struct Beams {
    first_bearing_rad: f64,
    spacing_rad: f64,
    ranges_m: Vec<f64>,
}

impl Beams {
    /// Lists the bearing and the range of each beam.
    fn list_beams(&self) -> impl Iterator<Item = (f64, f64)> {
        let get_bearing_rad = |index: usize| self.first_bearing_rad + self.spacing_rad * index as f64;
        self.ranges_m.iter().enumerate().map(move |(index, &range_m)| (get_bearing_rad(index), range_m))
    }

    /// The range of the nearest beam; NaN outside the scan.
    fn get_range_m(&self, bearing_rad: f64) -> f64 {
        self.list_ranges_near(bearing_rad, self.spacing_rad.to_degrees() / 2.0).next().unwrap_or(f64::NAN)
    }

    fn list_ranges_near(&self, bearing_rad: f64, tolerance_deg: f64) -> impl Iterator<Item = f64> {
        let index = (bearing_rad - self.first_bearing_rad) / self.spacing_rad;
        let radius = tolerance_deg.to_radians() / self.spacing_rad + BEAM_INDEX_TOLERANCE;
        let [start, end] = [(index - radius).ceil(), (index + radius).floor() + 1.0].map(|index| index as usize);
        self.ranges_m.iter().copied().take(end).skip(start)
    }
}

/// The counts at one tolerance.
struct ScanCounts {
    tolerance: Tolerance,
    false_scans: SuccessRate,
    waterline_count: usize,
    missed_unknown_count: usize,
    missed_free_count: usize,
    missed_nearer_count: usize,
    open_water: SuccessRate,
}

/// Accumulates beams over frames.
pub struct ScanEvaluator {
    counts: [ScanCounts; 2],
    scan_count: usize,
    missing_scan_count: usize,
}

impl Default for ScanEvaluator {
    fn default() -> Self {
        Self { counts: [NORMAL_TOLERANCE, STRICT_TOLERANCE].map(ScanCounts::new), scan_count: 0, missing_scan_count: 0 }
    }
}

impl ScanEvaluator {
    /// Evaluates one frame. Without a scan, all its beams are unknown.
    pub fn add_frame(&mut self, true_scan: &TrueScan, scan: Option<&Scan>) -> FrameScore {
        let &TrueScan { first_bearing_rad, spacing_rad, .. } = true_scan;
        let ranges_m = true_scan.ranges_m.iter().map(|range_m| range_m.unwrap_or(f64::INFINITY)).collect();
        let truth = Beams { first_bearing_rad, spacing_rad, ranges_m };
        let prediction = scan.map_or(Beams { first_bearing_rad, spacing_rad, ranges_m: Vec::new() }, |scan| Beams {
            first_bearing_rad: scan.first_bearing_rad,
            spacing_rad: scan.spacing_rad,
            ranges_m: scan.ranges_m.iter().copied().map(f64::from).collect(),
        });
        let max_range_m = scan.map_or(*SCORED_RANGES_M.end(), |scan| scan.max_range_m);
        self.scan_count += usize::from(scan.is_some());
        self.missing_scan_count += usize::from(scan.is_none());

        let [(missed_count, false_count), _] = self.counts.each_mut().map(|counts| {
            let mut missed_count = 0;
            for (beam, _) in truth.list_beams().zip(&true_scan.in_view).filter(|&(_, &is_in_view)| is_in_view) {
                missed_count += usize::from(counts.add_waterline(beam, &prediction));
                counts.add_open_water(beam.0, &truth, &prediction, max_range_m);
            }
            (missed_count, scan.map_or(0, |_| counts.add_returns(&truth, &prediction)))
        });
        FrameScore {
            error_score: compute_percent(missed_count + false_count, truth.ranges_m.len().max(1)),
            caption: format!("beams: {missed_count} missed, {false_count} false"),
            pixel_errors: None,
        }
    }

    /// Whether any frame so far had a scan.
    pub fn has_scans(&self) -> bool {
        self.scan_count > 0
    }

    /// Computes the metrics of all frames so far.
    pub fn compute_metrics(&self) -> Metrics {
        let mut metrics = Metrics::new();
        metrics.insert("scan_count".into(), self.scan_count.into());
        metrics.insert("missing_scan_count".into(), self.missing_scan_count.into());
        metrics.insert("waterline_beam_count".into(), self.counts[0].waterline_count.into());
        metrics.extend(self.counts.iter().flat_map(ScanCounts::compute_metrics));
        metrics
    }
}

impl ScanCounts {
    fn new(tolerance: Tolerance) -> Self {
        Self {
            tolerance,
            false_scans: SuccessRate::default(),
            waterline_count: 0,
            missed_unknown_count: 0,
            missed_free_count: 0,
            missed_nearer_count: 0,
            open_water: SuccessRate::default(),
        }
    }

    /// Returns the number of false returns.
    fn add_returns(&mut self, truth: &Beams, prediction: &Beams) -> usize {
        let is_false_return = |&(bearing_rad, range_m): &(f64, f64)| {
            let true_ranges_m = truth.list_ranges_near(bearing_rad, self.tolerance.bearing_deg);
            let mut waterlines_m = true_ranges_m.filter(|true_range_m| true_range_m.is_finite());
            SCORED_RANGES_M.contains(&range_m)
                && !waterlines_m.any(|true_range_m| self.tolerance.is_range_match(range_m, true_range_m))
        };
        let false_count = prediction.list_beams().filter(is_false_return).count();
        self.false_scans.add_trial(false_count > 0);
        false_count
    }

    /// Returns whether the true beam has a scored waterline that the scan misses.
    fn add_waterline(&mut self, (bearing_rad, true_range_m): (f64, f64), prediction: &Beams) -> bool {
        if !SCORED_RANGES_M.contains(&true_range_m) {
            return false;
        }
        self.waterline_count += 1;
        let mut ranges_m = prediction.list_ranges_near(bearing_rad, self.tolerance.bearing_deg);
        if ranges_m.any(|range_m| self.tolerance.is_range_match(range_m, true_range_m)) {
            return false;
        }
        match prediction.get_range_m(bearing_rad) {
            range_m if range_m.is_nan() => self.missed_unknown_count += 1,
            range_m if range_m > true_range_m => self.missed_free_count += 1,
            _ => self.missed_nearer_count += 1,
        }
        true
    }

    /// A beam within the tolerances of a waterline may rightly have a return, so it is not scored.
    fn add_open_water(&mut self, bearing_rad: f64, truth: &Beams, prediction: &Beams, max_range_m: f64) {
        let is_out_of_range = |true_range_m: f64| true_range_m * (1.0 - self.tolerance.range_fraction) > max_range_m;
        if truth.list_ranges_near(bearing_rad, self.tolerance.bearing_deg).all(is_out_of_range) {
            self.open_water.add_trial(prediction.get_range_m(bearing_rad) == f64::INFINITY);
        }
    }

    fn compute_metrics(&self) -> Metrics {
        let compute_missed_percent = |count| round_metric(compute_percent(count, self.waterline_count));
        let missed_count = self.missed_unknown_count + self.missed_free_count + self.missed_nearer_count;
        let entries = [
            ("false_return_scan_percent", self.false_scans.to_metric()),
            ("missed_waterline_percent", compute_missed_percent(missed_count)),
            ("missed_as_unknown_percent", compute_missed_percent(self.missed_unknown_count)),
            ("missed_as_free_percent", compute_missed_percent(self.missed_free_count)),
            ("missed_as_nearer_percent", compute_missed_percent(self.missed_nearer_count)),
            ("open_water_free_percent", self.open_water.to_metric()),
        ];
        entries.into_iter().map(|(name, value)| (format!("{name}{}", self.tolerance.suffix), value)).collect()
    }
}
