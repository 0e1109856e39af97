//! Positions, velocities and their covariances, against the geometry that generated the boxes.

use sightline::geometry::Point2;
use sightline::perception::detection::Obstacle;
use sightline::random::sample_gaussian;

use super::scene::{ATTITUDE_SIGMA_RAD, FOCAL_LENGTH_PX, SyntheticScene};
use crate::support::assert_near;

/// Tracks a boat for 4 s from a camera at 1 m/s, and returns its last report.
fn track_boat(start_m: Point2, velocity_m_s: Point2, mut sample_row_error_px: impl FnMut() -> f64) -> Obstacle {
    let mut scene = SyntheticScene::new(10.0, 1.0);
    let mut process_frame = || {
        let obstacle = scene.observe_boat(start_m + velocity_m_s * scene.time_s, sample_row_error_px());
        scene.process_frame(vec![obstacle]).obstacles.remove(0)
    };
    (0..40).for_each(|_| _ = process_frame());
    process_frame()
}

#[test]
fn crossing_boat_has_its_size_velocity_and_closest_approach() {
    let obstacle = track_boat(Point2::new(18.0, -8.0), Point2::new(0.0, 1.5), || 0.0);
    assert_near((Point2::from(obstacle.position_m.unwrap()) - Point2::new(18.0, -2.0)).norm(), 0.0, 0.3);
    assert_near((Point2::from(obstacle.velocity_m_s.unwrap()) - Point2::new(0.0, 1.5)).norm(), 0.0, 0.15);
    assert_near((Point2::from(obstacle.size_m.unwrap()) - Point2::new(1.0, 0.5)).norm(), 0.0, 0.08);
    // The offset is (14, -2) and the relative velocity (-1, 1.5), so they are perpendicular after 17 / 3.25 s.
    assert_near(obstacle.tcpa_s.unwrap(), 17.0 / 3.25, 0.5);
    assert_near(obstacle.cpa_m.unwrap(), 19.0 / 3.25f64.sqrt(), 0.7);
}

#[test]
fn range_sigma_covers_persistent_errors() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut compute_z_score = |_| {
        let start_m = Point2::new(10.0 + 8.0 * rng.f64(), 4.0 * rng.f64() - 2.0);
        // The errors of the attitude, of a waterline by a tenth of the box's height, and of the camera's height by 3 %.
        let dip_rad = 1.0 / (start_m.x - 4.0);
        let errors_rad =
            [ATTITUDE_SIGMA_RAD, 0.05 * dip_rad, 0.03 * dip_rad].map(|sigma_rad| sigma_rad * sample_gaussian(&mut rng));
        let bias_px = FOCAL_LENGTH_PX * errors_rad.iter().sum::<f64>();
        let obstacle = track_boat(start_m, Point2::zeros(), || bias_px + sample_gaussian(&mut rng));
        (obstacle.range_m.unwrap() - (start_m - Point2::new(4.0, 0.0)).norm()) / obstacle.range_sigma_m.unwrap()
    };
    let z_scores: Vec<f64> = (0..300).map(&mut compute_z_score).collect();
    let compute_coverage = |limit: f64| z_scores.iter().filter(|z_score| z_score.abs() < limit).count() as f64 / 300.0;
    // The filter also allows for noise between frames that is larger than this test's, which raises the coverage.
    assert_near(compute_coverage(1.0), 0.72, 0.1);
    assert_near(compute_coverage(2.0), 0.95, 0.04);
}
