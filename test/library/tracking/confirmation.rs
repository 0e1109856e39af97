//! Which obstacles are reported, when, and under which ids.

use sightline::geometry::Point2;
use sightline::perception::detection::{Appearance, BuoyColor, Obstacle, ObstacleClass};

use super::scene::SyntheticScene;
use crate::support::assert_near;

const POSITION_M: Point2 = Point2::new(12.0, 1.0);

/// A flat patch on open water that differs from the water by `contrast` standard deviations.
fn create_patch(class_name: ObstacleClass, contrast: f32) -> Obstacle {
    let appearance = Appearance { contrast, is_on_open_water: true, is_reflection: false };
    Obstacle { class_name, confidence: 0.8, appearance, ..SyntheticScene::new(25.0, 0.0).observe_boat(POSITION_M, 0.0) }
}

/// `None` if `obstacle` is still tentative after 10 s.
fn measure_confirmation_time_s(obstacle: &Obstacle, fps: f64) -> Option<f64> {
    let mut scene = SyntheticScene::new(fps, 0.0);
    scene.process_frame(Vec::new());
    let is_reported = |_: &u32| {
        let result = scene.process_frame(vec![obstacle.clone()]);
        assert_eq!(result.obstacles.len() + result.tentative_obstacles.len(), 1);
        !result.obstacles.is_empty()
    };
    (0..10 * fps as u32).find(is_reported).map(|index| f64::from(index) / fps)
}

#[test]
fn confirmation_time_does_not_depend_on_frame_rate() {
    let faint_object = create_patch(ObstacleClass::Other, 2.7);
    let times_s = [10.0, 25.0, 60.0].map(|fps| measure_confirmation_time_s(&faint_object, fps).unwrap());
    assert!(times_s[0] > 0.2);
    times_s.iter().for_each(|&time_s| assert_near(time_s, times_s[2], 0.1));
}

#[test]
fn object_with_color_of_foam_is_confirmed_only_after_outlasting_a_wave() {
    for class in [ObstacleClass::Other, ObstacleClass::Boat] {
        assert_near(measure_confirmation_time_s(&create_patch(class, 1.2), 25.0).unwrap(), 3.0, 0.1);
    }
}

#[test]
fn band_with_color_of_waves_never_becomes_a_shore() {
    let mut band = Obstacle { box_px: [0.0, 230.0, 640.0, 30.0], ..create_patch(ObstacleClass::Shore, 1.2) };
    band.appearance.is_on_open_water = false;
    assert_eq!(measure_confirmation_time_s(&band, 25.0), None);
    assert_eq!(measure_confirmation_time_s(&Obstacle { confidence: 0.97, ..band }, 25.0), Some(0.0));
}

#[test]
fn large_near_obstacle_is_confirmed_at_once() {
    let obstacle = Obstacle { box_px: [200.0, 260.0, 200.0, 80.0], ..create_patch(ObstacleClass::Other, 2.7) };
    assert_eq!(measure_confirmation_time_s(&obstacle, 25.0), Some(0.0));
}

#[test]
fn separate_image_reports_every_obstacle() {
    let mut scene = SyntheticScene::new(25.0, 0.0);
    scene.is_continuous = false;
    assert_eq!(scene.process_frame(vec![create_patch(ObstacleClass::Other, 1.2)]).obstacles.len(), 1);
}

#[test]
fn crossing_boats_keep_their_ids_through_a_second_without_detections() {
    let mut scene = SyntheticScene::new(10.0, 1.0);
    for index in 0..60 {
        let time_s = scene.time_s;
        let positions_m = [Point2::new(12.0, 2.0 * time_s - 6.0), Point2::new(19.0, 5.0 - 1.5 * time_s)];
        let is_missed = (25..35).contains(&index);
        let obstacles =
            positions_m.iter().filter(|_| !is_missed).map(|&position_m| scene.observe_boat(position_m, 0.0)).collect();
        let result = scene.process_frame(obstacles);
        let ids: Vec<u32> = result.obstacles.iter().map(|obstacle| obstacle.id).collect();
        assert_eq!(ids, if is_missed { vec![] } else { vec![1, 2] }, "frame {index}");
    }
}

#[test]
fn class_and_color_persist_while_only_the_mask_has_the_object() {
    let mut scene = SyntheticScene::new(25.0, 0.0);
    let unclassified = create_patch(ObstacleClass::Other, 8.0);
    let create_buoy = |color| Obstacle { class_name: ObstacleClass::Buoy, color: Some(color), ..unclassified.clone() };
    (0..5).for_each(|_| _ = scene.process_frame(vec![create_buoy(BuoyColor::Red)]));
    for obstacle in [unclassified.clone(), create_buoy(BuoyColor::Black)] {
        let reported = &scene.process_frame(vec![obstacle]).obstacles[0];
        assert_eq!((reported.class_name, reported.color), (ObstacleClass::Buoy, Some(BuoyColor::Red)));
    }
}

#[test]
fn track_count_is_bounded_and_returns_to_zero() {
    let mut rng = fastrand::Rng::with_seed(0);
    let mut scene = SyntheticScene::new(25.0, 0.0);
    for _ in 0..100 {
        let positions_m = (0..100).map(|_| Point2::new(10.0 + 30.0 * rng.f64(), 16.0 * rng.f64() - 8.0));
        let obstacles = positions_m.map(|position_m| scene.observe_boat(position_m, 0.0)).collect();
        assert!(scene.process_frame(obstacles).objects.len() <= 300);
    }
    assert!((0..260).any(|_| scene.process_frame(Vec::new()).objects.is_empty()));
}
