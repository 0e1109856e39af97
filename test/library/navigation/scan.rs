//! Ranges and scans, against trigonometry.

use image::GrayImage;
use sightline::geometry::{Attitude, Camera, GroundPlane};
use sightline::imgproc::UNKNOWN;
use sightline::mapping::{Scan, classify_water_label, compute_scan};
use sightline::perception::water::{OBSTACLE, SKY, WATER};

use crate::support::assert_near;

/// The focal length is 320 pixels and the height 2 m, so the range of a level camera is 640 m / (row - 239.5).
fn create_plane(roll_deg: f64, pitch_deg: f64) -> GroundPlane {
    let attitude = Attitude::from_roll_pitch(roll_deg.to_radians(), pitch_deg.to_radians());
    GroundPlane::new(Camera::from_field_of_view((640, 480), 90.0), attitude, 2.0, 0.5f64.to_radians())
}

fn create_mask(get_label: impl Fn(u32, u32) -> u8) -> GrayImage {
    GrayImage::from_fn(640, 480, |x, y| [get_label(x, y)].into())
}

fn compute_level_scan(get_label: impl Fn(u32, u32) -> u8) -> Scan {
    compute_scan(&create_plane(0.0, 0.0), &create_mask(get_label), classify_water_label)
}

fn get_range_m(scan: &Scan, bearing_deg: f64) -> f64 {
    let index = (bearing_deg.to_radians() - scan.first_bearing_rad) / scan.spacing_rad;
    scan.ranges_m[index.round() as usize].into()
}

#[test]
fn range_and_bearing_follow_from_similar_triangles() {
    let plane = create_plane(0.0, 0.0);
    let pixel = [319.5 - 160.0, 239.5 + 64.0];
    let (range_m, sigma_m) = plane.compute_range_m(pixel).unwrap();
    assert_near(range_m, 10f64.hypot(5.0), 1e-9);
    assert_near(plane.compute_bearing_rad(pixel), 0.5f64.atan(), 1e-9);
    let (pitched_range_m, _) = create_plane(0.0, -0.5).compute_range_m(pixel).unwrap();
    assert_near(sigma_m, pitched_range_m - range_m, 0.1);
    assert_eq!(plane.compute_range_m([100.0, 240.0]), None);
}

#[test]
fn scan_distinguishes_free_occupied_and_unknown() {
    let scan = compute_level_scan(|x, y| match (x, y) {
        (_, ..240) => SKY,
        (300..340, ..304) => OBSTACLE,
        (..160, ..330) | (_, 450..) => UNKNOWN,
        _ => WATER,
    });
    assert_near(get_range_m(&scan, 0.0), 10.0, 0.2);
    assert_eq!(get_range_m(&scan, -35.0), f64::INFINITY);
    assert!(get_range_m(&scan, 35.0).is_nan());

    let unknown_scan = compute_level_scan(|_, _| UNKNOWN);
    assert!(unknown_scan.ranges_m.iter().all(|range_m| range_m.is_nan()));
    assert_eq!(unknown_scan.max_range_m, scan.max_range_m);
}

#[test]
fn unknown_patch_hides_no_obstacle_close_behind_it_and_is_never_free() {
    let measure_range_m = |waterline_row| {
        let scan = compute_level_scan(|_, y| match y {
            _ if y < waterline_row => OBSTACLE,
            360..368 => UNKNOWN,
            _ => WATER,
        });
        get_range_m(&scan, 0.0)
    };
    // The patch begins at 5 m, and the obstacles are at 8 m and 21 m.
    assert_near(measure_range_m(320), 8.0, 0.1);
    assert!(measure_range_m(270).is_nan());
}

#[test]
fn obstacle_with_hidden_waterline_is_never_further_than_it_can_be() {
    // The bottom row is at 2.67 m, and row 400 at 4 m.
    for first_unknown_row in [480, 400] {
        let scan = compute_level_scan(|x, y| match (x, y) {
            _ if y >= first_unknown_row => UNKNOWN,
            (280..360, 200..) => OBSTACLE,
            (_, ..240) => SKY,
            _ => WATER,
        });
        for bearing_deg in [-6.5, 0.0, 6.5] {
            // Nav2 and ArduPilot discard ranges that are infinite or below 1 cm.
            assert!((0.01..0.2).contains(&get_range_m(&scan, bearing_deg)));
        }
        // A free beam would now include the blind zone.
        assert!(scan.min_range_m <= get_range_m(&scan, 0.0) && get_range_m(&scan, 10.0).is_nan());
    }
}

#[test]
fn blind_zone_and_bow_are_below_the_minimum_range() {
    // At the corners, the bottom row is at 2.67 m times the square root of 2. The bow's tip is at 5 m.
    for (tip_row, expected_m) in [(480, 3.77), (368, 5.0)] {
        let scan = compute_level_scan(|x, y| match y {
            _ if y >= tip_row + x.abs_diff(320) => UNKNOWN,
            ..240 => SKY,
            _ => WATER,
        });
        assert_near(scan.min_range_m, expected_m, 0.1);
        assert!(scan.ranges_m.iter().all(|&range_m| range_m == f32::INFINITY));
    }
}

#[test]
fn json_has_the_fields_of_a_laser_scan_and_distinguishes_free_from_unknown() {
    let ranges_m = vec![f32::INFINITY, f32::NAN, 4.2];
    let scan = Scan { first_bearing_rad: -0.5, spacing_rad: 0.5, min_range_m: 2.0, max_range_m: 20.0, ranges_m };
    let expected = r#"{"angle_min":-0.5,"angle_max":0.5,"angle_increment":0.5,"range_min":2.0,"range_max":20.0,"ranges":["inf",null,4.2]}"#;
    assert_eq!(serde_json::to_string(&scan).unwrap(), expected);
}

#[test]
fn waterline_behind_railing_is_reported_at_end_of_visible_water() {
    let scan = compute_level_scan(|x, y| match (x, y) {
        (_, 320..368) => UNKNOWN,
        (280..360, ..320) => OBSTACLE,
        (_, ..240) => SKY,
        _ => WATER,
    });
    let end_of_water_m = 640.0 / (367.5 - 239.5);
    assert!((end_of_water_m - 0.1..=end_of_water_m).contains(&get_range_m(&scan, 0.0)));
    assert!(get_range_m(&scan, 20.0).is_nan());
}

/// Renders a wall that surrounds the camera at `range_m`, on the bearings that `has_wall` selects.
fn render_wall(plane: &GroundPlane, range_m: f64, has_wall: impl Fn(f64) -> bool) -> GrayImage {
    create_mask(|x, y| {
        let pixel = [x.into(), y.into()];
        let is_water = plane.compute_range_m(pixel).is_some_and(|(pixel_range_m, _)| pixel_range_m < range_m);
        if is_water || !has_wall(plane.compute_bearing_rad(pixel).to_degrees()) { WATER } else { OBSTACLE }
    })
}

#[test]
fn obstacle_at_side_of_rolled_image_is_not_in_blind_zone() {
    for (roll_deg, pitch_deg) in [(10.0, 0.0), (-20.0, 0.0), (5.0, -8.0)] {
        let plane = create_plane(roll_deg, pitch_deg);
        let scan = compute_scan(&plane, &render_wall(&plane, 12.0, |_| true), classify_water_label);
        let ranges_m: Vec<_> = scan.ranges_m.iter().filter(|range_m| !range_m.is_nan()).collect();
        assert!(ranges_m.len() > 300);
        ranges_m.into_iter().for_each(|&range_m| assert_near(range_m.into(), 12.0, 0.5));
    }
}

#[test]
fn scan_of_rotated_camera_covers_its_horizontal_field_of_view() {
    // On its side, the camera has a horizontal half angle of atan(240 / 320).
    for (roll_deg, half_field_of_view_deg) in [(90.0, 36.9), (-90.0, 36.9), (180.0, 45.0)] {
        let plane = create_plane(roll_deg, 5.0);
        let scan =
            compute_scan(&plane, &render_wall(&plane, 8.0, |bearing_deg| bearing_deg > 10.0), classify_water_label);
        assert_near(scan.first_bearing_rad.to_degrees(), -half_field_of_view_deg, 0.5);
        assert_near(get_range_m(&scan, 20.0), 8.0, 0.2);
        assert_eq!(get_range_m(&scan, -20.0), f64::INFINITY);
    }
}
