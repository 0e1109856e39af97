//! Bounds the horizon by the shore: it lies above the water edge and below the skyline.

use super::segments::SEGMENT_COUNT;
use crate::estimation::{ElevationMeasurement, TiltCue};
use crate::geometry::Camera;
use crate::perception::numeric::compute_bin_center;
use crate::perception::water::{ClassScores, SKY};

/// The typical height of trees and houses. The dip of the water edge is the land's angular height, times the ratio of
/// the camera's height to this one.
const TYPICAL_LAND_HEIGHT_M: f64 = 10.0;
const MAX_DIP_FRACTION: f64 = 0.5;
/// The dip's standard deviation is the segmentation's error, plus a fraction of the land's angular height that grows
/// with that height, because land that looks tall is often a low wall nearby.
const MIN_SIGMA_RAD: f64 = 0.005;
const MIN_SIGMA_FRACTION: f64 = 0.15;
const SIGMA_FRACTION_PER_RAD: f64 = 0.7;
/// Land that reaches the image's top edge counts as at least this tall.
const MIN_TRUNCATED_HEIGHT_RAD: f64 = 0.3;
/// Neighboring segments show the same shore, so only its two ends are independent.
const MAX_EFFECTIVE_COUNT: f64 = 2.0;

/// Measures the elevation of the water edge where land borders it. `camera_height_m` may be 0 for unknown.
pub fn measure_shore_cue(scores: &ClassScores, camera: &Camera, camera_height_m: f64) -> TiltCue {
    let (labels, top_rows) = (scores.get_labels(), scores.find_water_top_rows());
    let dip_fraction = (camera_height_m / TYPICAL_LAND_HEIGHT_M).min(MAX_DIP_FRACTION);
    let measure_segment = |segment: usize| {
        let column = compute_bin_center(segment, SEGMENT_COUNT, top_rows.len());
        let water_row = top_rows[column].filter(|&row| row > 0 && labels[[row - 1, column]] != SKY)?;
        let land_row = (0..water_row).rfind(|&row| labels[[row, column]] == SKY).map(|sky_row| sky_row + 1);
        let [direction, skyline] = [water_row, land_row.unwrap_or(0)]
            .map(|row| camera.unproject(scores.to_pixel((column as f64, row as f64 - 0.5), camera.size)));
        let height_rad = direction.angle(&skyline).max(land_row.map_or(MIN_TRUNCATED_HEIGHT_RAD, |_| 0.0));
        let sigma_fraction = MIN_SIGMA_FRACTION.max(dip_fraction) + SIGMA_FRACTION_PER_RAD * height_rad;
        let sigma = MIN_SIGMA_RAD + sigma_fraction * height_rad;
        Some(ElevationMeasurement { direction, sine: -(dip_fraction * height_rad).sin(), sigma })
    };
    TiltCue {
        measurements: (0..SEGMENT_COUNT).filter_map(measure_segment).collect(),
        max_effective_count: MAX_EFFECTIVE_COUNT,
    }
}
