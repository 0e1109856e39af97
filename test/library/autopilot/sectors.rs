use sightline::autopilot::create_obstacle_distance;
use sightline::autopilot::dialect::OBSTACLE_DISTANCE_DATA;
use sightline::geometry::{PlanarPose, Point2};

use super::create_scan;

/// The obstacles that ArduPilot reads from a message, forward and to the left of the boat.
pub fn decode_obstacles(message: &OBSTACLE_DISTANCE_DATA) -> Vec<Point2> {
    let valid_cm = message.min_distance.max(1)..=message.max_distance;
    let sectors = message.distances.iter().enumerate().filter(|(_, distance_cm)| valid_cm.contains(distance_cm));
    let locate_obstacle = |(index, &distance_cm): (usize, &u16)| {
        let clockwise_rad = f64::from(message.angle_offset + index as f32 * message.increment_f).to_radians();
        Point2::new(clockwise_rad.cos(), -clockwise_rad.sin()) * f64::from(distance_cm) / 100.0
    };
    sectors.map(locate_obstacle).collect()
}

#[test]
fn single_beam_keeps_its_position_for_any_mounting() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..500 {
        let (bearing_deg, range_m) = (random.i32(-120..=120) as f32 / 4.0, 5.0 + 15.0 * random.f32());
        let scan = create_scan(|bearing| if bearing == bearing_deg { range_m } else { f32::INFINITY });
        let offset_m = Point2::new(random.f64(), random.f64()) * 3.0 - Point2::repeat(1.5);
        let yaw_rad = 7.0 * random.f64();
        let direction_rad = yaw_rad + f64::from(bearing_deg).to_radians();
        let expected_m = offset_m + Point2::new(direction_rad.cos(), direction_rad.sin()) * f64::from(range_m);
        let obstacles = decode_obstacles(&create_obstacle_distance(&scan, &PlanarPose::new(offset_m, yaw_rad)));
        assert_eq!(obstacles.len(), 1);
        assert!((obstacles[0] - expected_m).norm() < 0.02 * expected_m.norm(), "{obstacles:?}, {expected_m:?}");
    }
}

#[test]
fn sector_with_any_unknown_beam_is_not_free() {
    let count_free = |message: OBSTACLE_DISTANCE_DATA| {
        message.distances.iter().filter(|&&distance_cm| distance_cm == message.max_distance + 1).count()
    };
    let convert = |scan| create_obstacle_distance(&scan, &PlanarPose::identity());
    let open_water = convert(create_scan(|_| f32::INFINITY));
    assert!((count_free(open_water.clone()) as f32 * open_water.increment_f - 60.0).abs() < 5.0);
    for invalid_range_m in [f32::NAN, 0.0, -1.0, 21.0] {
        let striped =
            convert(create_scan(|bearing| if bearing % 1.0 == 0.0 { invalid_range_m } else { f32::INFINITY }));
        assert_eq!(striped.distances, [u16::MAX; 72]);
    }
}

#[test]
fn obstacle_at_lens_is_ahead_wherever_camera_is_mounted() {
    for near_range_m in [0.1, 0.001, f32::NEG_INFINITY] {
        let scan = create_scan(|bearing| if bearing == 0.0 { near_range_m } else { f32::NAN });
        for [x_m, y_m] in [[0.0, 0.0], [-1.0, 0.0], [-1.0, 0.4], [0.0, -0.4]] {
            let obstacles = decode_obstacles(&create_obstacle_distance(&scan, &PlanarPose::translation(x_m, y_m)));
            assert!(matches!(obstacles[..], [point] if point.x > 0.05 && point.norm() < 0.6), "{obstacles:?}");
        }
    }
}
