//! The attitude from the image, from the IMU, and from both.

use image::RgbImage;
use ndarray::Array2;
use sightline::estimation::{AttitudeSource, ImuSample, VisualAttitudeFilter};
use sightline::geometry::{Attitude, Camera, Rotation, Vector};
use sightline::perception::horizon::measure_vertical_cue;
use sightline::perception::water::ClassScores;
use sightline::pipeline::marine::{RangeError, WaterMethod};
use sightline::simulation::MarineSimulatorConfig;
use sightline::time::Stamp;

use crate::support::boat::{EvaluatedFrame, ImuModel, SimulatedBoat, compute_water_iou, create_open_sea_config};
use crate::support::{assert_near, compute_median};

const METHODS: [WaterMethod; 2] = [WaterMethod::Learned, WaterMethod::Gmm];

/// The larger of the errors in roll and pitch.
fn compute_error_deg((truth, result): &EvaluatedFrame) -> f64 {
    let roll_error_deg = result.roll_deg.unwrap() - truth.attitude.get_roll_rad().to_degrees();
    let pitch_error_deg = result.pitch_deg.unwrap() - truth.attitude.get_pitch_rad().to_degrees();
    roll_error_deg.abs().max(pitch_error_deg.abs())
}

fn get_source((_, result): &EvaluatedFrame) -> Option<AttitudeSource> {
    result.horizon.as_ref().map(|horizon| horizon.source)
}

fn rotate_sample(sample: ImuSample, roll_deg: f64) -> ImuSample {
    let rotation = Rotation::new(Vector::x() * roll_deg.to_radians());
    let (acceleration, angular_velocity) = (rotation * sample.acceleration, rotation * sample.angular_velocity);
    ImuSample { orientation: [0.0; 4], acceleration, angular_velocity, ..sample }
}

#[test]
fn image_alone_gives_roll_and_pitch_through_a_distorting_lens() {
    for method in METHODS {
        let config =
            MarineSimulatorConfig { distortion_k1: -0.15, roll_deg: 12.0, pitch_deg: 9.0, ..create_open_sea_config() };
        let mut boat = SimulatedBoat::new(method, config);
        (boat.imu_model, boat.fps) = (None, 5.0);
        let mut frames = boat.process_frames(12);
        // The mixture sometimes classifies distant choppy water as a shore, and then detects no horizon.
        frames.retain(|frame| method == WaterMethod::Learned || get_source(frame).is_some());
        assert!(frames.len() >= 6);
        for frame in frames {
            assert_eq!(get_source(&frame), Some(AttitudeSource::Image), "{method:?}");
            assert_near(compute_error_deg(&frame), 0.0, 0.2);
            assert_near(compute_water_iou(&frame), 1.0, 0.03);
        }
    }
}

#[test]
fn shore_gives_a_rough_attitude_and_no_horizon() {
    let config = MarineSimulatorConfig { coast: 1.0, roll_deg: 8.0, pitch_deg: 5.0, ..create_open_sea_config() };
    let mut boat = SimulatedBoat::new(WaterMethod::Learned, config);
    (boat.imu_model, boat.fps) = (None, 10.0);
    for frame in boat.process_frames(20) {
        let (result, sigma_deg) = (&frame.1, frame.1.attitude_sigma_deg.unwrap());
        assert!(result.horizon.is_none() && result.scan.is_some());
        assert!((0.4..3.0).contains(&sigma_deg), "{sigma_deg}");
        assert_near(compute_error_deg(&frame), 0.0, 2.0 * sigma_deg);
    }
    let (_, blind) = boat.process_modified_frame(|truth| truth.frame.rgb.fill(0));
    assert_eq!(blind.status.range_error, Some(RangeError::MissingAttitude));
}

#[test]
fn vertical_edges_give_the_roll_beside_a_wall() {
    for roll_deg in [-7.0, 4.0] {
        // A wall of light and dark planks fills the upper half of the view, so the shore says little.
        let attitude = Attitude::from_roll_pitch(f64::to_radians(roll_deg), 0.0);
        let camera = Camera::from_field_of_view((512, 384), 70.0);
        let get_intensity = |x: u32, y: u32| {
            let ray = attitude.get_optical_from_level().inverse() * camera.unproject([x.into(), y.into()]);
            (128.0 + 80.0 * (60.0 * ray.y.atan2(ray.x)).sin()) as u8
        };
        let image = RgbImage::from_fn(512, 384, |x, y| [get_intensity(x, y); 3].into());
        let scores = ClassScores::from_refiner(Array2::from_shape_fn((192, 256), |(row, _)| {
            if row < 110 { [9.0, 0.0, 0.0] } else { [0.0, 9.0, 0.0] }
        }));
        let cues = [measure_vertical_cue(&image, &scores, &camera)];
        let (estimate, _) = VisualAttitudeFilter::default()
            .update(Stamp(0), None, Some(Attitude::from_roll_pitch(0.0, 0.0)), &cues)
            .unwrap();
        assert_near(estimate.get_roll_rad().to_degrees(), roll_deg, 0.6);
    }
}

#[test]
fn imu_halves_the_horizon_error_in_fog_and_heavy_roll() {
    for method in METHODS {
        let measure_errors_px = |has_imu: bool| {
            let config = MarineSimulatorConfig {
                fog_visibility_m: 60.0,
                roll_deg: 20.0,
                pitch_deg: 6.0,
                imu_offset_deg: 1.0,
                ..create_open_sea_config()
            };
            let mut boat = SimulatedBoat::new(method, config);
            (boat.imu_model, boat.fps) = (boat.imu_model.filter(|_| has_imu), 12.0);
            let camera = boat.simulator.camera.model;
            let compute_error_px = |(truth, result): EvaluatedFrame| {
                let curve = result.horizon?.curve;
                let errors =
                    curve.iter().map(|&[x, y]| (truth.attitude.compute_horizon_row(&camera, x).unwrap() - y).abs());
                Some(errors.sum::<f64>() / curve.len() as f64)
            };
            boat.process_frames(72).into_iter().map(compute_error_px).collect::<Vec<_>>()
        };
        // The IMU must give a line in every frame. The errors are compared where the image alone gives one too.
        let (mut fused_sum_px, mut image_sum_px) = (0.0, 0.0);
        for (fused_error_px, image_error_px) in measure_errors_px(true).into_iter().zip(measure_errors_px(false)) {
            let fused_error_px = fused_error_px.unwrap();
            if let Some(image_error_px) = image_error_px {
                fused_sum_px += fused_error_px;
                image_sum_px += image_error_px;
            }
        }
        assert!(
            fused_sum_px < image_sum_px / 2.0,
            "{method:?}: {fused_sum_px} px with the IMU, {image_sum_px} px without"
        );
    }
}

#[test]
fn mounting_offset_is_learned_and_applied_to_dark_frames() {
    let mut boat = SimulatedBoat::new(
        WaterMethod::Learned,
        MarineSimulatorConfig { imu_offset_deg: 3.0, ..create_open_sea_config() },
    );
    let (_, result) = boat.process_frames(30).pop().unwrap();
    assert_near(result.status.imu_offset_deg.unwrap(), 3.0, 0.15);
    let dark_frames: Vec<_> = (0..8).map(|_| boat.process_modified_frame(|truth| truth.frame.rgb.fill(0))).collect();
    assert!(dark_frames.iter().all(|frame| get_source(frame) == Some(AttitudeSource::Imu)));
    assert_near(compute_median(dark_frames.iter().map(compute_error_deg).collect()), 0.0, 0.3);
}

#[test]
fn wrong_imu_is_rejected_and_changes_no_result() {
    let cases: [(ImuModel, _); 4] = [
        (|sample| rotate_sample(sample, 180.0), "mounting"),
        (|sample| rotate_sample(sample, 90.0), "mounting"),
        (|sample| rotate_sample(sample, 25.0), "mounting"),
        (
            |sample| ImuSample { orientation: [0.001, 0.0, 0.0, 1.0], acceleration: Vector::zeros(), ..sample },
            "does not move",
        ),
    ];
    for (imu_model, expected_text) in cases {
        let mut boat = SimulatedBoat::new(WaterMethod::Learned, create_open_sea_config());
        (boat.imu_model, boat.fps) = (Some(imu_model), 8.0);
        let frames = boat.process_frames(16);
        assert!(frames[15].1.status.imu_rejection.unwrap().to_string().contains(expected_text));
        for frame in &frames {
            assert_near(compute_water_iou(frame), 1.0, 0.02);
            assert_near(compute_error_deg(frame), 0.0, 0.3);
        }
    }
}
