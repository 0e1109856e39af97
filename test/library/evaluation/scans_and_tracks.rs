//! The metrics of scans and tracks, on cases that are computed by hand.

use std::fs;

use serde_json::{Value, json};
use sightline::evaluation::{Metrics, ScanEvaluator, TrackEvaluator, VelocityFrame};
use sightline::io::formats::frame_truth::{FrameTruth, TrueObject, TrueScan};
use sightline::mapping::Scan;
use sightline::perception::detection::{Obstacle, ObstacleClass};

use crate::support::cli::create_simulated_sequence;

const SPACING_RAD: f64 = 0.25f64.to_radians();

#[track_caller]
fn assert_metrics(metrics: &Metrics, expected: Value) {
    for (name, expected_value) in expected.as_object().unwrap() {
        assert_eq!(metrics[name].as_f64(), expected_value.as_f64(), "{name}");
    }
}

/// Of 40 beams, the first five are out of view. Beams 10 to 19 have a waterline at 10 m.
fn create_true_scan() -> TrueScan {
    TrueScan {
        first_bearing_rad: 0.0,
        spacing_rad: SPACING_RAD,
        ranges_m: (0..40).map(|index| (10..20).contains(&index).then_some(10.0)).collect(),
        in_view: (0..40).map(|index| index >= 5).collect(),
    }
}

/// The scan has the beams 3 to 39 of the true scan.
fn create_scan(get_range_m: impl Fn(i32) -> f32) -> Scan {
    let ranges_m = (3..40).map(get_range_m).collect();
    Scan {
        first_bearing_rad: 3.0 * SPACING_RAD,
        spacing_rad: SPACING_RAD,
        min_range_m: 2.0,
        max_range_m: 18.0,
        ranges_m,
    }
}

fn score_scans(scans: &[Option<Scan>]) -> Metrics {
    let mut evaluator = ScanEvaluator::default();
    for scan in scans {
        evaluator.add_frame(&create_true_scan(), scan.as_ref());
    }
    evaluator.compute_metrics()
}

#[test]
fn returns_are_false_beyond_the_tolerances_and_only_within_the_scored_ranges() {
    for (first_index, range_m, expected_percent, expected_strict_percent) in [
        (10, 10.0, 0, 0),
        (9, 10.9, 0, 0),
        (8, 10.0, 0, 100),
        (7, 10.0, 100, 100),
        (10, 8.1, 0, 100),
        (10, 7.9, 100, 100),
        (10, 2.9, 0, 0),
        (10, 15.1, 0, 0),
    ] {
        let scan = create_scan(|index| if (first_index..20).contains(&index) { range_m } else { f32::INFINITY });
        let expected = json!({"false_return_scan_percent": expected_percent, "false_return_scan_percent_strict": expected_strict_percent});
        assert_metrics(&score_scans(&[Some(scan), None]), expected);
    }
}

#[test]
fn missed_waterlines_are_divided_by_what_the_scan_reports() {
    let scan = create_scan(|index| match index {
        10 => 10.0,
        11..=13 | 30..=32 => f32::NAN,
        14 => 17.0,
        18 | 19 => 4.0,
        _ => f32::INFINITY,
    });
    // The return on beam 10 also matches beam 11, and beam 12 at the normal tolerance.
    // The open beams in view are 5 to 7 and 22 to 39, or 5 to 8 and 21 to 39 at the strict tolerance.
    let expected = json!({
        "waterline_beam_count": 10, "missed_waterline_percent": 70, "missed_as_unknown_percent": 10,
        "missed_as_free_percent": 40, "missed_as_nearer_percent": 20, "missed_waterline_percent_strict": 80,
        "open_water_free_percent": 85.714, "open_water_free_percent_strict": 86.957,
    });
    assert_metrics(&score_scans(&[Some(scan)]), expected);
    let expected = json!({
        "scan_count": 0, "missing_scan_count": 1, "missed_as_unknown_percent": 100, "open_water_free_percent": 0,
        "false_return_scan_percent": null,
    });
    assert_metrics(&score_scans(&[None]), expected);
}

fn create_object(id: u32, range_m: f64) -> TrueObject {
    let box_px = [100.0 * f64::from(id), 0.0, 20.0, 20.0];
    TrueObject { id, box_px, range_m, visible_fraction: 1.0, ..TrueObject::default() }
}

fn create_obstacle(id: u32, object: &TrueObject) -> Obstacle {
    Obstacle { id, box_px: object.box_px, ..Obstacle::default() }
}

#[test]
fn ids_and_confirmation_times_are_counted_for_each_object_of_each_sequence() {
    let mut evaluator = TrackEvaluator::default();
    for (sequence_index, index) in [0, 1].into_iter().flat_map(|sequence| (0..10).map(move |index| (sequence, index))) {
        // Object 1 is due at 0.3 s, matched at 0.5 s, and changes its id. Object 2 is tracked before it is due.
        // Object 3 is never matched. Object 4 is due too briefly, and object 5 is mostly hidden.
        let range_m = 18.0 - f64::from(index);
        let objects = vec![
            create_object(1, range_m),
            create_object(2, range_m),
            create_object(3, 10.0),
            create_object(4, range_m + 3.0),
            TrueObject { visible_fraction: 0.4, ..create_object(5, 10.0) },
        ];
        let shore = Obstacle { class_name: ObstacleClass::Shore, ..create_obstacle(99, &objects[2]) };
        let mut obstacles = vec![create_obstacle(20, &objects[1]), create_obstacle(30, &create_object(9, 1.0)), shore];
        obstacles.extend((index >= 5).then(|| create_obstacle(if index < 8 { 10 } else { 11 }, &objects[0])));
        let truth = FrameTruth { time_s: 0.1 * f64::from(index), objects, ..FrameTruth::default() };
        evaluator.add_frame(sequence_index, &truth, &obstacles, VelocityFrame::World);
    }
    let expected = json!({
        "tracked_object_count": 4, "ids_per_object": 1.5, "reported_id_count": 8, "ids_per_object_strict": 2,
        "confirmed_object_count": 4, "unconfirmed_object_count": 2, "confirmation_median_s": 0.1, "confirmation_max_s": 0.2,
    });
    assert_metrics(&evaluator.compute_metrics(), expected);
}

#[test]
fn ranges_and_velocities_are_scored_on_visible_objects_and_mature_tracks() {
    for (frame, expected_error_m_s) in [(VelocityFrame::World, 0.354), (VelocityFrame::Camera, 1.235)] {
        let mut evaluator = TrackEvaluator::default();
        for (time_s, visible_fraction, range_m, velocity_m_s) in [
            (0.0, 1.0, 10.5, Some([9.0, 9.0])),
            (2.9, 1.0, 8.9, Some([9.0, 9.0])),
            (3.0, 1.0, 10.9, Some([0.3, 1.0])),
            (4.0, 1.0, 9.9, Some([0.0, 1.4])),
            (5.0, 1.0, 10.2, None),
            (6.0, 0.8, 30.0, Some([9.0, 9.0])),
        ] {
            let object = TrueObject {
                visible_fraction,
                velocity_m_s: [0.0, 1.0],
                relative_velocity_m_s: [0.0, 0.0],
                ..create_object(1, 10.0)
            };
            let obstacle = Obstacle {
                range_m: Some(range_m),
                range_sigma_m: Some(0.5),
                velocity_m_s,
                ..create_obstacle(7, &object)
            };
            evaluator.add_frame(
                0,
                &FrameTruth { time_s, objects: vec![object], ..FrameTruth::default() },
                &[obstacle],
                frame,
            );
        }
        let expected = json!({
            "range_count": 5, "range_within_two_sigmas_percent": 80, "range_error_median_percent": 5,
            "range_sigma_median_percent": 5, "velocity_known_percent": 66.667, "moving_velocity_count": 2,
            "moving_velocity_error_m_s": expected_error_m_s, "fixed_velocity_error_m_s": null,
        });
        assert_metrics(&evaluator.compute_metrics(), expected);
    }
}

#[test]
fn command_scores_a_simulated_sequence_or_names_the_reason() {
    let directory = create_simulated_sequence();
    let evaluate = |options: &str| {
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_sightline"));
        command.current_dir(directory.path()).args(["eval", "horizon", "sequence"]).args(options.split_whitespace());
        let output = command.output().unwrap();
        (
            serde_json::from_slice::<Metrics>(&output.stdout).unwrap_or_default(),
            String::from_utf8(output.stderr).unwrap(),
        )
    };
    let (metrics, stderr) = evaluate("--set camera_height_m=1");
    assert_eq!(metrics["scan_count"], 4, "{stderr}");
    assert!(
        metrics["waterline_beam_count"].as_u64() > Some(20) && metrics["missed_as_free_percent"].as_f64() < Some(50.0)
    );
    for (options, expected_reason) in [("", "requires camera_height_m"), ("--set camera_height_m=1 --fps 10", "--fps")]
    {
        let (metrics, stderr) = evaluate(options);
        assert!(metrics.contains_key("water_iou") && !metrics.contains_key("scan_count"));
        assert!(stderr.contains(expected_reason), "{stderr}");
    }
    let path = directory.path().join("sequence/truth.jsonl");
    fs::write(&path, fs::read_to_string(&path).unwrap() + "{\"sightline_truth\": 2, \"image\": \"a.png\"}\n").unwrap();
    let (metrics, stderr) = evaluate("");
    assert!(metrics.is_empty() && stderr.contains("line 5 is invalid") && stderr.contains("version is 2"), "{stderr}");
}
