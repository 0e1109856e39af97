//! The combination of detections with a synthetic mask, and the loading of a detector from a model directory.

use std::io;
use std::path::Path;

use image::{GrayImage, RgbImage};
use sightline::imgproc::UNKNOWN;
use sightline::perception::detection::{BoundingBox, Detection, Obstacle, ObstacleClass, fuse_obstacles, plan_tiles};
use sightline::perception::water::{OBSTACLE, WATER};
use sightline::pipeline::Processor;
use sightline::pipeline::marine::{HorizonConfig, HorizonProcessor};

use crate::support::assert_error_contains;

/// Land above row 200, water below it, and an ego mask from row 420.
fn create_mask() -> GrayImage {
    GrayImage::from_fn(640, 480, |_, y| {
        [match y {
            ..200 => OBSTACLE,
            200..420 => WATER,
            _ => UNKNOWN,
        }]
        .into()
    })
}

fn create_boat(box_px: [f64; 4], score: f32) -> Detection {
    Detection {
        bounds: BoundingBox::from_xywh(box_px),
        level_scores: [score, 0.0, 0.0],
        class: ObstacleClass::Boat,
        is_propagated: false,
        color: None,
    }
}

#[test]
fn detection_that_the_mask_lacks_is_added_to_it() {
    let mut mask = create_mask();
    let obstacles = fuse_obstacles(
        &[create_boat([100.0, 250.0, 40.0, 20.0], 0.9)],
        Vec::new(),
        &RgbImage::new(640, 480),
        &mut mask,
    );
    assert_eq!(obstacles.len(), 1);
    assert_eq!([mask[(120, 260)][0], mask[(120, 269)][0], mask[(120, 271)][0]], [OBSTACLE, OBSTACLE, WATER]);
}

#[test]
fn detections_that_are_weak_on_land_or_in_the_ego_mask_are_rejected() {
    let detections = [
        create_boat([100.0, 250.0, 40.0, 20.0], 0.2),
        create_boat([100.0, 50.0, 40.0, 20.0], 0.9),
        create_boat([100.0, 415.0, 40.0, 20.0], 0.9),
    ];
    let mut mask = create_mask();
    assert_eq!(fuse_obstacles(&detections, Vec::new(), &RgbImage::new(640, 480), &mut mask), []);
    assert!(mask == create_mask());
}

#[test]
fn weak_detection_classifies_a_mask_obstacle_and_others_stay_unclassified() {
    let mask_obstacles = [100.0, 300.0].map(|left| Obstacle {
        box_px: [left, 250.0, 40.0, 20.0],
        confidence: 100.0 / left,
        ..Obstacle::default()
    });
    let detections = [create_boat([102.0, 248.0, 40.0, 20.0], 0.2)];
    let obstacles = fuse_obstacles(&detections, mask_obstacles.to_vec(), &RgbImage::new(640, 480), &mut create_mask());
    let classes: Vec<_> = obstacles.iter().map(|obstacle| obstacle.class_name).collect();
    assert_eq!(classes, [ObstacleClass::Boat, ObstacleClass::Other]);
}

#[test]
fn tiles_cover_every_object_size_on_the_water_edge() {
    for (width, height) in [(1920, 1080), (1278, 958), (512, 384), (480, 640)] {
        let tiles = plan_tiles(&GrayImage::from_fn(width, height, |_, y| {
            [if y < height / 2 { OBSTACLE } else { WATER }].into()
        }));
        for side_px in (8..height / 2).step_by(3) {
            for left in (0..width - side_px).step_by(7) {
                let bounds = BoundingBox::from_xywh([left, height / 2 - side_px, side_px, side_px].map(f64::from));
                assert!(tiles.iter().any(|tile| tile.can_detect(bounds)), "{bounds:?} in {width}x{height}");
            }
        }
    }
}

#[test]
fn model_directory_may_lack_a_detector_but_not_have_an_invalid_one() {
    let config =
        HorizonConfig { model: concat!(env!("CARGO_MANIFEST_DIR"), "/models").into(), ..HorizonConfig::default() };
    let create_processor = |read_detector: fn() -> io::Result<Vec<u8>>| {
        HorizonProcessor::create(&config, &|path: &Path| {
            if path.ends_with("detector.onnx") { read_detector() } else { std::fs::read(path) }
        })
    };
    assert!(create_processor(|| Err(io::ErrorKind::NotFound.into())).is_ok());
    assert_error_contains(create_processor(|| Ok(b"text".to_vec())), "detector.onnx");
}
