//! Obstacles in simulated sequences: their latency, ids and ranges.

use std::collections::HashSet;

use image::{GrayImage, RgbImage};
use sightline::geometry::Vector;
use sightline::imgproc::{UNKNOWN, encode_png};
use sightline::perception::detection::{BoundingBox, BuoyColor, Obstacle, ObstacleClass};
use sightline::perception::water::{OBSTACLE, WATER};
use sightline::pipeline::Processor;
use sightline::pipeline::marine::{HorizonConfig, HorizonProcessor, WaterMethod};
use sightline::simulation::{MarineSimulatorConfig, SimulatedObstacle};

use crate::support::boat::{EvaluatedFrame, SimulatedBoat, compute_water_iou, create_open_sea_config};
use crate::support::{assert_near, compute_median};

/// Finds the reported obstacle on the bearing of `expected`. Also returns the true range to the waterline.
fn find_obstacle<'a>(expected: &SimulatedObstacle, (truth, result): &'a EvaluatedFrame) -> Option<(&'a Obstacle, f64)> {
    let offset_m: Vector = expected.center_m - truth.camera_position_m;
    let bearing_deg = offset_m.y.atan2(offset_m.x).to_degrees();
    let mut objects = result.obstacles.iter().filter(|obstacle| obstacle.class_name != ObstacleClass::Shore);
    let obstacle = objects.find(|obstacle| (obstacle.bearing_deg.unwrap() - bearing_deg).abs() < 1.0)?;
    Some((obstacle, offset_m.xy().norm() - expected.radii_m.x))
}

fn create_stationary_boat() -> SimulatedBoat {
    let config = MarineSimulatorConfig { speed_m_s: 0.0, roll_deg: 0.0, pitch_deg: 0.0, ..create_open_sea_config() };
    SimulatedBoat::new(WaterMethod::Learned, config)
}

/// `is_ego` takes the column and the row of a 512x384 image.
fn create_processor_with_ego_mask(is_ego: impl Fn(u32, u32) -> bool) -> HorizonProcessor {
    let png = encode_png(&RgbImage::from_fn(512, 384, |x, y| [255 * u8::from(is_ego(x, y)); 3].into())).unwrap();
    let config = HorizonConfig { camera_height_m: 1.0, own_boat_mask: "ego.png".into(), ..HorizonConfig::default() };
    HorizonProcessor::create(&config, &|_| Ok(png.clone())).unwrap()
}

#[test]
fn new_buoy_is_unknown_in_its_first_frame_and_reported_soon_after() {
    let mut boat = SimulatedBoat::new(WaterMethod::Learned, create_open_sea_config());
    assert!(boat.process_frames(3).iter().all(|(_, result)| result.obstacles.is_empty()));
    let buoy = SimulatedObstacle::create_buoy(12.0, 2.0, 0.15);
    boat.simulator.obstacles.push(buoy.clone());
    let (truth, result) = boat.process_frame();
    assert!(!result.status.is_keyframe && result.obstacles.is_empty());
    assert!(compute_true_bounds(&truth.mask).compute_label_fraction(&result.mask, OBSTACLE) > 0.4);
    let scan = result.scan.unwrap();
    let bearing_rad = 2f64.atan2(12.0 - truth.camera_position_m.x);
    assert!(scan.ranges_m[((bearing_rad - scan.first_bearing_rad) / scan.spacing_rad).round() as usize].is_nan());
    assert!(find_obstacle(&buoy, &boat.process_frames(10)[9]).is_some());
    boat.simulator.obstacles.clear();
    assert!(boat.process_frame().1.obstacles.is_empty());
}

#[test]
fn large_new_obstacle_is_complete_in_its_first_frame() {
    for color in [[0.95; 3], [0.05; 3], [0.4; 3], [0.2, 0.25, 0.4]] {
        let mut boat = SimulatedBoat::new(WaterMethod::Learned, create_open_sea_config());
        boat.process_frames(3);
        boat.simulator.obstacles.push(SimulatedObstacle {
            color,
            radii_m: Vector::new(0.5, 1.0, 0.5),
            ..SimulatedObstacle::create_buoy(5.0, 1.0, 1.0)
        });
        let (truth, result) = boat.process_frame();
        let pairs = truth.mask.iter().zip(result.mask.iter());
        let labels: Vec<u8> =
            pairs.filter_map(|(&expected, &actual)| (expected == OBSTACLE).then_some(actual)).collect();
        let water_count = labels.iter().filter(|&&label| label == WATER).count();
        assert!(10 * water_count < labels.len(), "{color:?}: {water_count} of {} pixels are water", labels.len());
    }
}

#[test]
fn propagated_masks_match_keyframes_under_fast_roll() {
    let simulator_config = MarineSimulatorConfig {
        roll_deg: 20.0,
        pitch_deg: 4.0,
        roll_period_s: 2.0,
        coast: 0.5,
        floaters: 8,
        ..create_open_sea_config()
    };
    let [mut boat, mut reference_boat] =
        [(); 2].map(|()| SimulatedBoat::new(WaterMethod::Learned, simulator_config.clone()));
    (boat.imu_model, reference_boat.imu_model) = (None, None);
    let keyframes_only = HorizonConfig { prior_interval_s: 0.0, ..HorizonConfig::default() };
    reference_boat.processor = HorizonProcessor::create(&keyframes_only, &|path| std::fs::read(path)).unwrap();
    let frames = boat.process_frames(40);
    assert!(frames.iter().filter(|(_, result)| result.status.is_keyframe).count() <= 10);
    for (frame, reference) in frames.iter().zip(reference_boat.process_frames(40)) {
        let (iou, reference_iou) = (compute_water_iou(frame), compute_water_iou(&reference));
        assert!(iou > (reference_iou - 0.01).max(0.97), "IoU {iou}, with keyframes only {reference_iou}");
    }
}

#[test]
fn buoys_keep_their_ids_and_ranges_are_within_five_percent() {
    let config = MarineSimulatorConfig {
        width_px: 1278,
        height_px: 958,
        roll_deg: 3.0,
        pitch_deg: 3.0,
        coast: 1.0,
        ..create_open_sea_config()
    };
    let mut boat = SimulatedBoat::new(WaterMethod::Learned, config);
    let buoys =
        [(15.0, 3.0), (11.0, -1.0), (8.0, -2.5)].map(|(x_m, y_m)| SimulatedObstacle::create_buoy(x_m, y_m, 0.25));
    (boat.simulator.obstacles, boat.fps) = (buoys.to_vec(), 10.0);
    let frames = boat.process_frames(20);
    let (mut relative_errors, mut ids) = (Vec::new(), HashSet::new());
    for buoy in &buoys {
        for (obstacle, expected_range_m) in frames.iter().map(|frame| find_obstacle(buoy, frame).unwrap()) {
            ids.insert(obstacle.id);
            assert_near(obstacle.range_m.unwrap(), expected_range_m, 3.0 * obstacle.range_sigma_m.unwrap());
            relative_errors.push((obstacle.range_m.unwrap() / expected_range_m - 1.0).abs());
        }
    }
    assert_eq!(ids.len(), buoys.len());
    assert_near(compute_median(relative_errors), 0.0, 0.05);
}

#[test]
fn masked_bow_is_unknown_and_neither_an_obstacle_nor_in_the_scan() {
    let mut boat = create_stationary_boat();
    let bow =
        SimulatedObstacle { radii_m: Vector::new(0.5, 0.3, 0.1), ..SimulatedObstacle::create_buoy(2.0, 0.0, 1.0) };
    boat.simulator.obstacles.push(bow);
    let (_, unmasked) = boat.process_frame();
    assert_eq!((unmasked.mask[(256, 370)][0], unmasked.obstacles.len()), (OBSTACLE, 0));
    boat.processor = create_processor_with_ego_mask(|x, y| (144..368).contains(&x) && y >= 288);
    let (_, result) = boat.process_frame();
    assert_eq!((result.mask[(256, 370)][0], result.obstacles.len()), (UNKNOWN, 0));
    let scan = result.scan.unwrap();
    // The masked bow ends at row 288, which is 3.8 m away.
    assert!((3.8..4.3).contains(&scan.min_range_m), "{}", scan.min_range_m);
    assert_eq!(scan.ranges_m[scan.ranges_m.len() / 2], f32::INFINITY);
}

/// The box of the obstacle pixels in a ground-truth mask.
fn compute_true_bounds(mask: &GrayImage) -> BoundingBox {
    let pixels = mask.enumerate_pixels().filter(|(.., label)| label[0] == OBSTACLE);
    let empty = BoundingBox { left: f32::MAX, top: f32::MAX, right: 0.0, bottom: 0.0 };
    pixels.map(|(x, y, _)| (x as f32, y as f32)).fold(empty, |bounds, (x, y)| BoundingBox {
        left: bounds.left.min(x),
        top: bounds.top.min(y),
        right: bounds.right.max(x + 1.0),
        bottom: bounds.bottom.max(y + 1.0),
    })
}

#[test]
fn buoy_has_its_class_and_color_on_every_frame() {
    for (color, expected_color) in [
        ([0.85, 0.08, 0.08], BuoyColor::Red),
        ([0.1, 0.55, 0.25], BuoyColor::Green),
        ([0.95, 0.8, 0.1], BuoyColor::Yellow),
    ] {
        let mut boat = SimulatedBoat::new(WaterMethod::Learned, create_open_sea_config());
        let buoy = SimulatedObstacle { color, ..SimulatedObstacle::create_buoy(10.0, 1.0, 0.3) };
        boat.simulator.obstacles.push(buoy.clone());
        for frame in boat.process_frames(12) {
            let (obstacle, _) = find_obstacle(&buoy, &frame).unwrap();
            assert_eq!(
                (obstacle.id, obstacle.class_name, obstacle.color),
                (1, ObstacleClass::Buoy, Some(expected_color))
            );
            assert!(obstacle.get_bounds().compute_iou(compute_true_bounds(&frame.0.mask)) > 0.5);
        }
    }
}

#[test]
fn coast_is_shore_and_the_water_before_it_is_free() {
    let config = MarineSimulatorConfig { coast: 1.0, ..create_open_sea_config() };
    let (_, result) = SimulatedBoat::new(WaterMethod::Learned, config).process_frame();
    let widest = result.obstacles.iter().max_by(|a, b| a.box_px[2].total_cmp(&b.box_px[2])).unwrap();
    assert_eq!((widest.class_name, widest.box_px[2]), (ObstacleClass::Shore, 512.0));
    let is_near = |obstacle: &Obstacle| obstacle.range_m.is_some_and(|range_m| range_m < 15.0);
    assert!(!result.obstacles.iter().any(is_near), "waves are reported: {:?}", result.obstacles);
}

#[test]
fn hull_across_most_of_the_image_has_a_box() {
    let mut boat = create_stationary_boat();
    let hull =
        SimulatedObstacle { radii_m: Vector::new(0.8, 3.0, 1.4), ..SimulatedObstacle::create_buoy(6.0, 0.0, 1.0) };
    boat.simulator.obstacles.push(hull);
    let (truth, result) = boat.process_frame();
    let expected = compute_true_bounds(&truth.mask);
    assert!(expected.get_size()[0] > 0.65 * 512.0);
    let is_hull = |obstacle: &Obstacle| {
        obstacle.class_name != ObstacleClass::Shore && obstacle.get_bounds().compute_iou(expected) > 0.5
    };
    assert!(result.obstacles.iter().any(is_hull), "{:?}", result.obstacles);
}

#[test]
fn obstacle_that_touches_the_ego_mask_keeps_its_box_and_has_no_range() {
    let mut boat = create_stationary_boat();
    boat.simulator.obstacles.push(SimulatedObstacle::create_buoy(4.0, 0.0, 0.25));
    let expected = compute_true_bounds(&boat.simulator.render_frame(0.0).mask);
    let bow_row = expected.bottom as u32 - 4;
    boat.processor = create_processor_with_ego_mask(|_, y| y >= bow_row);
    let (_, result) = boat.process_modified_frame(|truth| paint_deck(&mut truth.frame.rgb, |_, y| y >= bow_row));
    let [obstacle] = &result.obstacles[..] else { panic!("expected one obstacle: {:?}", result.obstacles) };
    assert!(obstacle.get_bounds().compute_iou(expected) > 0.5);
    assert!(obstacle.bearing_deg.is_some() && obstacle.range_m.is_none(), "{obstacle:?}");
}

#[test]
fn ids_survive_corrupted_frames() {
    let corruptions: [fn(u8) -> u8; 4] =
        [|level| level / 40, |level| level / 4, |_| 0, |level| level.saturating_mul(8)];
    for (index, corrupt) in corruptions.into_iter().enumerate() {
        let mut boat = SimulatedBoat::new(WaterMethod::Learned, create_open_sea_config());
        let buoys = [(9.0, 2.0), (8.0, -1.5)].map(|(x_m, y_m)| SimulatedObstacle::create_buoy(x_m, y_m, 0.25));
        boat.simulator.obstacles = buoys.to_vec();
        let get_ids = |frame: &EvaluatedFrame| buoys.each_ref().map(|buoy| find_obstacle(buoy, frame).unwrap().0.id);
        let expected_ids = get_ids(&boat.process_frames(3)[2]);
        for _ in 0..=index % 2 {
            boat.process_modified_frame(|truth| truth.frame.rgb.iter_mut().for_each(|level| *level = corrupt(*level)));
        }
        for frame in boat.process_frames(2) {
            assert_eq!(get_ids(&frame), expected_ids, "corruption {index}");
        }
    }
}

/// Paints planks where `is_deck` holds for the column and the row.
fn paint_deck(image: &mut RgbImage, is_deck: impl Fn(u32, u32) -> bool) {
    for (x, y, pixel) in image.enumerate_pixels_mut().filter(|&(x, y, _)| is_deck(x, y)) {
        pixel.0 = if (x / 24 + y / 40) % 2 == 0 { [225, 215, 195] } else { [150, 95, 50] };
    }
}

fn create_rolling_boat() -> SimulatedBoat {
    let config =
        MarineSimulatorConfig { speed_m_s: 0.0, roll_deg: 6.0, pitch_deg: 3.0, coast: 1.0, ..create_open_sea_config() };
    SimulatedBoat::new(WaterMethod::Learned, config)
}

#[test]
fn fixed_bow_is_learned_within_two_seconds_and_a_followed_boat_is_not() {
    let is_bow = |x: u32, y: u32| y >= 300 + x.abs_diff(256) / 2;
    let is_followed_boat = |x: u32, y: u32| (330..400).contains(&x) && (225..265).contains(&y);
    let mut boat = create_rolling_boat();
    let paint = |x, y| is_bow(x, y) || is_followed_boat(x, y);
    let frames: Vec<_> =
        (0..50).map(|_| boat.process_modified_frame(|truth| paint_deck(&mut truth.frame.rgb, paint))).collect();
    assert_eq!(frames[0].1.mask[(256, 350)][0], OBSTACLE);
    assert_eq!(frames[49].1.mask[(256, 350)][0], UNKNOWN);
    for (_, result) in &frames {
        assert_eq!(result.mask[(365, 245)][0], OBSTACLE);
        assert!(result.obstacles.iter().all(|obstacle| obstacle.get_bounds().bottom < 350.0), "{:?}", result.obstacles);
    }
}

#[test]
fn quay_at_the_bottom_edge_is_never_masked() {
    for mut boat in [create_rolling_boat(), create_stationary_boat()] {
        let quay =
            SimulatedObstacle { radii_m: Vector::new(1.0, 1.0, 0.15), ..SimulatedObstacle::create_buoy(1.8, 0.0, 1.0) };
        boat.simulator.obstacles.push(quay);
        for (truth, result) in boat.process_frames(50) {
            assert_eq!([truth.mask[(256, 375)][0], result.mask[(256, 375)][0]], [OBSTACLE; 2]);
        }
    }
}
