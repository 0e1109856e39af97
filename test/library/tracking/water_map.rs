//! The scan, the tracks and the map of rendered sequences, against the simulator's geometry.

use sightline::geometry::{Point2, Vector};
use sightline::io::formats::read_file_bytes;
use sightline::mapping::CellState;
use sightline::perception::water::OBSTACLE;
use sightline::pipeline::Processor;
use sightline::pipeline::marine::{HorizonConfig, HorizonProcessor, WaterMethod};
use sightline::simulation::{MarineSimulatorConfig, SimulatedObstacle};

use crate::support::assert_near;
use crate::support::boat::{SimulatedBoat, create_open_sea_config};

const BUOY_POSITION_M: Point2 = Point2::new(7.0, 1.5);

fn create_boat(speed_m_s: f64, obstacles: &[SimulatedObstacle]) -> SimulatedBoat {
    let mut boat =
        SimulatedBoat::new(WaterMethod::Learned, MarineSimulatorConfig { speed_m_s, ..create_open_sea_config() });
    (boat.simulator.obstacles, boat.fps, boat.odometry_offset_m) = (obstacles.to_vec(), 10.0, Some(Vector::zeros()));
    boat
}

fn create_buoy() -> SimulatedObstacle {
    SimulatedObstacle::create_buoy(BUOY_POSITION_M.x, BUOY_POSITION_M.y, 0.3)
}

fn get_state(boat: &SimulatedBoat, x_m: f64, y_m: f64) -> CellState {
    let grid = boat.processor.get_grid().unwrap();
    grid.get_state(grid.find_containing_cell(Point2::new(x_m, y_m)).unwrap())
}

fn list_occupied_positions(boat: &SimulatedBoat) -> Vec<Point2> {
    let grid = boat.processor.get_grid().unwrap();
    let cells = grid.iter_disc(Point2::zeros(), 100.0);
    cells.filter(|&(index, _)| grid.get_state(index) == CellState::Occupied).map(|(_, position_m)| position_m).collect()
}

#[track_caller]
fn assert_only_occupied_near(boat: &SimulatedBoat, expected_m: Point2, tolerance_m: f64) {
    let positions_m = list_occupied_positions(boat);
    assert!(!positions_m.is_empty());
    positions_m.iter().for_each(|position_m| assert_near((position_m - expected_m).norm(), 0.0, tolerance_m));
}

#[test]
fn map_and_tracks_keep_a_passed_buoy_until_odometry_jumps() {
    let mut boat = create_boat(2.0, &[create_buoy()]);
    let id = boat.process_frames(10)[9].1.obstacles[0].id;
    // Neither a parameter change nor an invalid frame resets anything.
    let config = HorizonConfig { prior_interval_s: 0.5, ..boat.processor.get_config().clone() };
    let previous = std::mem::replace(&mut boat.processor, HorizonProcessor::create(&config, &read_file_bytes).unwrap());
    boat.processor.inherit_state(previous);
    let (_, blind) = boat.process_modified_frame(|truth| truth.frame.rgb.fill(0));
    assert!(blind.scan.unwrap().ranges_m.iter().all(|range_m| range_m.is_nan()));
    assert_eq!(blind.tracks.len(), 1);

    let (_, result) = boat.process_frames(26).pop().unwrap();
    let track = result.tracks.iter().find(|track| track.obstacle.id == id).unwrap();
    assert!(result.obstacles.is_empty() && track.unobserved_s > 0.5);
    assert_near((Point2::from(track.obstacle.position_m.unwrap()) - BUOY_POSITION_M).norm(), 0.0, 0.8);
    assert_only_occupied_near(&boat, BUOY_POSITION_M, 1.5);
    // The first is behind the camera by now, and the second was always in the blind zone.
    assert_eq!([get_state(&boat, 5.0, -1.0), get_state(&boat, 1.0, 0.0)], [CellState::Free, CellState::Unknown]);

    boat.odometry_offset_m = Some(Vector::new(0.0, 12.0, 0.0));
    boat.process_frame();
    assert_eq!((list_occupied_positions(&boat), get_state(&boat, 5.0, -1.0)), (vec![], CellState::Unknown));
}

#[test]
fn free_water_expires_while_the_camera_is_blind() {
    let mut boat = create_boat(0.0, &[create_buoy()]);
    boat.fps = 2.0;
    boat.process_frames(3);
    let mut get_state_after = |frame_count| {
        (0..frame_count).for_each(|_| _ = boat.process_modified_frame(|truth| truth.frame.rgb.fill(0)));
        get_state(&boat, 8.0, -2.0)
    };
    assert_eq!([get_state_after(18), get_state_after(4)], [CellState::Free, CellState::Unknown]);
    assert_only_occupied_near(&boat, BUOY_POSITION_M, 1.5);
}

#[test]
fn moving_object_has_its_velocity_and_leaves_no_trail() {
    for velocity_m_s in [Point2::new(0.0, 1.5), Point2::new(-1.5, 0.0)] {
        let start_m = Point2::new(9.0, 1.0) - 3.5 * velocity_m_s;
        let mut boat = create_boat(
            0.0,
            &[SimulatedObstacle { velocity_m_s, ..SimulatedObstacle::create_buoy(start_m.x, start_m.y, 0.4) }],
        );
        let (_, result) = boat.process_frames(36).pop().unwrap();
        assert_near((Point2::from(result.obstacles[0].velocity_m_s.unwrap()) - velocity_m_s).norm(), 0.0, 0.4);
        assert_only_occupied_near(&boat, Point2::new(9.0, 1.0), 2.0);
    }
}

#[test]
fn without_odometry_the_map_is_in_the_level_frame_and_keeps_a_passed_buoy() {
    let mut boat = create_boat(2.0, &[create_buoy()]);
    boat.odometry_offset_m = None;
    let (truth, result) = boat.process_frames(33).pop().unwrap();
    assert!(result.obstacles.is_empty());
    assert_only_occupied_near(&boat, BUOY_POSITION_M - truth.camera_position_m.xy(), 1.5);
    assert_eq!([get_state(&boat, 8.0, 0.0), get_state(&boat, 1.0, -1.0)], [CellState::Free, CellState::Unknown]);
}

#[test]
fn foam_is_not_reported_and_no_beam_through_an_obstacle_of_the_mask_is_free() {
    let config = MarineSimulatorConfig { foam: 1.0, ..create_open_sea_config() };
    let mut boat = SimulatedBoat::new(WaterMethod::Learned, config);
    boat.fps = 10.0;
    let (mut reported_count, mut checked_count) = (0, 0);
    for (_, result) in boat.process_frames(40).split_off(2) {
        reported_count += usize::from(!result.obstacles.is_empty());
        let (plane, scan) = (result.plane.unwrap(), result.scan.unwrap());
        for index in (0..scan.ranges_m.len()).step_by(4) {
            let (sin, cos) = (scan.first_bearing_rad + index as f64 * scan.spacing_rad).sin_cos();
            let is_obstacle =
                |range_m: f64| plane.sample_mask(&result.mask, Point2::new(cos, sin) * range_m) == Some(OBSTACLE);
            if (30..150)
                .any(|range_dm| [0.1, 0.102, 0.104].into_iter().all(|scale| is_obstacle(f64::from(range_dm) * scale)))
            {
                assert_ne!(scan.ranges_m[index], f32::INFINITY);
                checked_count += 1;
            }
        }
    }
    assert!(
        checked_count > 0 && reported_count <= 2,
        "{checked_count} beams, {reported_count} frames with an obstacle"
    );
}

#[test]
fn object_in_front_of_a_larger_one_of_its_color_is_no_reflection() {
    let create_hull = |x_m, radii_m| SimulatedObstacle { radii_m, ..SimulatedObstacle::create_buoy(x_m, 0.0, 1.0) };
    let mut boat = create_boat(
        0.0,
        &[create_hull(16.0, Vector::new(1.0, 3.0, 2.0)), create_hull(6.0, Vector::new(0.3, 0.6, 0.3))],
    );
    for (_, result) in boat.process_frames(12).split_off(5) {
        let ranges_m = result.scan.unwrap().ranges_m;
        assert_near(ranges_m[ranges_m.len() / 2].into(), 5.7, 1.0);
    }
}
