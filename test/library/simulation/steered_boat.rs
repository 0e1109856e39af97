//! The dynamics, the sensors and the courses of the steered boat.

use std::f64::consts::{E, TAU};

use sightline::geometry::{Point2, Rotation, Vector, Velocity, convert_to_planar_pose};
use sightline::perception::detection::ObstacleClass;
use sightline::perception::water::OBSTACLE;
use sightline::simulation::{
    BoatCommand, BoatSimulator, BoatSimulatorConfig, GRAVITY_M_S2, MarineSimulatorConfig, Outcome, SimulatedObstacle,
    Simulator,
};

use crate::support::assert_near;

const STEP_S: f64 = 0.1;

fn create_boat(seed: u64, change_config: impl FnOnce(&mut MarineSimulatorConfig)) -> BoatSimulator {
    let mut config = BoatSimulatorConfig::default();
    (config.sea.seed, config.sea.width_px, config.sea.height_px) = (seed, 16, 16);
    change_config(&mut config.sea);
    BoatSimulator::create(config).unwrap()
}

fn create_boat_on_open_sea() -> BoatSimulator {
    create_boat(0, |config| (config.floaters, config.crossing_boat_count) = (0, 0))
}

fn create_command(speed_m_s: f64, angular_rad_s: f64) -> Velocity {
    Velocity { linear_m_s: Point2::x() * speed_m_s, angular_rad_s }
}

fn get_position_m(boat: &BoatSimulator) -> Point2 {
    boat.get_state().world_from_base.translation.vector.xy()
}

fn compute_heading_error_rad(boat: &BoatSimulator, direction: Point2) -> f64 {
    let relative = convert_to_planar_pose(&boat.get_state().world_from_base).inverse_transform_vector(&direction);
    relative.y.atan2(relative.x)
}

fn run_course(mut boat: BoatSimulator, compute_command: impl Fn(&BoatSimulator) -> Velocity) -> Outcome {
    while boat.get_status().outcome == Outcome::InProgress && boat.get_stamp().to_seconds() < 150.0 {
        boat.advance(compute_command(&boat), 2.0 * STEP_S);
    }
    boat.get_status().outcome
}

/// Heads as directly for the goal as the true positions and velocities of the obstacles allow.
fn compute_avoiding_command(boat: &BoatSimulator) -> Velocity {
    let position_m = get_position_m(boat);
    let goal_direction = (boat.get_status().goal_m - position_m).normalize();
    let is_clear = |direction: &Point2| {
        [1.0, 2.0, 3.0, 4.0, 5.0].into_iter().all(|time_s| {
            let future_m = position_m + direction * time_s;
            boat.list_obstacles().all(|part| part.extrapolate(time_s).compute_distance_m(future_m) > 1.6)
        })
    };
    let mut directions = (0..10).flat_map(|index| {
        [1.0, -1.0].map(|sign| nalgebra::Rotation2::new(sign * 0.2 * f64::from(index)) * goal_direction)
    });
    directions.find(is_clear).map_or_default(|direction| {
        let error_rad = compute_heading_error_rad(boat, direction);
        create_command(error_rad.cos().max(0.0), 1.5 * error_rad)
    })
}

#[test]
fn speed_has_a_first_order_lag_and_saturates() {
    let mut boat = create_boat_on_open_sea();
    boat.advance(create_command(2.0, 0.0), 1.5);
    assert_near(boat.get_state().velocity_m_s.x, 2.0 * (1.0 - 1.0 / E), 1e-6);
    assert_near(get_position_m(&boat).x, 2.0 * 1.5 / E, 1e-3);
    for (command, expected_speed_m_s, expected_yaw_rate_rad_s) in [
        (BoatCommand::Velocity(create_command(9.0, 4.0)), 3.0, 1.0),
        (BoatCommand::Actuators { throttle: 0.5, steering: 0.5 }, 1.5, -0.5),
        (BoatCommand::Actuators { throttle: -2.0, steering: f64::NAN }, -1.5, 0.0),
    ] {
        boat.apply_command(command, 20.0);
        let velocity = boat.take_measurements().velocity;
        assert_near(velocity.linear_m_s.x, expected_speed_m_s, 1e-3);
        assert_near(velocity.angular_rad_s, expected_yaw_rate_rad_s, 1e-3);
        assert_near(velocity.linear_m_s.y, -0.4 * expected_speed_m_s * expected_yaw_rate_rad_s, 1e-3);
    }
}

#[test]
fn dead_reckoning_from_gyro_and_specific_force_follows_the_true_pose() {
    let step_s = 0.0025;
    let mut boat = create_boat_on_open_sea();
    let mut rotation = boat.get_state().world_from_base.rotation;
    let (mut position_m, mut velocity_m_s) = (Vector::zeros(), Vector::zeros());
    for index in 0..4000 {
        let previous = boat.get_state();
        let steering = (f64::from(index) * step_s).sin();
        boat.apply_command(BoatCommand::Actuators { throttle: 0.7, steering }, step_s);
        let state = boat.get_state();
        rotation *= Rotation::new((previous.angular_velocity_rad_s + state.angular_velocity_rad_s) * step_s / 2.0);
        velocity_m_s += (rotation * state.specific_force_m_s2 - Vector::z() * GRAVITY_M_S2) * step_s;
        position_m += velocity_m_s * step_s;
    }
    let state = boat.get_state();
    assert!(position_m.norm() > 5.0);
    assert_near(rotation.angle_to(&state.world_from_base.rotation), 0.0, 1e-3);
    assert_near((velocity_m_s - state.velocity_m_s).norm(), 0.0, 0.01);
    assert_near((position_m - state.world_from_base.translation.vector).norm(), 0.0, 0.03);
    let imu_samples = boat.take_measurements().imu_samples;
    assert_eq!((imu_samples.len(), imu_samples.last().unwrap().stamp), (1000, state.stamp));
}

#[test]
fn waterline_distance_matches_dense_sampling() {
    let heading = nalgebra::UnitComplex::new(0.7);
    let land = SimulatedObstacle::create_land(Point2::new(3.0, -2.0), Vector::new(3.0, 25.0, 2.0));
    let land = SimulatedObstacle { heading, ..land };
    let get_point_m =
        |angle_rad: f64| land.center_m.xy() + heading * Point2::new(3.0 * angle_rad.cos(), 25.0 * angle_rad.sin());
    let waterline_m: Vec<Point2> = (0..20_000).map(|index| get_point_m(TAU * f64::from(index) / 20_000.0)).collect();
    for index in 0..100 {
        let scale = 1.02 + 0.02 * f64::from(index);
        let position_m = land.center_m.xy().lerp(&get_point_m(f64::from(index)), scale);
        let expected_m = waterline_m.iter().map(|point_m| (point_m - position_m).norm()).fold(f64::MAX, f64::min);
        assert_near(land.compute_distance_m(position_m), expected_m, 1e-3);
    }
    assert_eq!(land.compute_distance_m(Point2::new(3.5, -2.0)), 0.0);
}

#[test]
fn courses_are_passable_but_not_in_a_straight_line() {
    let mut collision_count = 0;
    for seed in 0..20 {
        let boat = create_boat(seed, |_| {});
        assert!((50.0..70.0).contains(&boat.get_status().goal_m.x));
        assert!(boat.list_obstacles().any(|part| part.class == ObstacleClass::Shore), "{seed}");
        collision_count += u32::from(run_course(boat, |_| create_command(1.5, 0.0)) == Outcome::Collided);
        assert_eq!(run_course(create_boat(seed, |_| {}), compute_avoiding_command), Outcome::Arrived, "{seed}");
    }
    assert!(collision_count >= 18, "{collision_count}");
}

#[test]
fn crossing_boat_gives_way_only_when_the_camera_cannot_see_it() {
    for (field_of_view_deg, expected_outcome) in [(70.0, Outcome::InProgress), (130.0, Outcome::Collided)] {
        let mut boat = create_boat(3, |config| {
            (config.floaters, config.crossing_boat_count, config.speed_m_s) = (0, 1, 0.5);
            (config.field_of_view_deg, config.crossing_distance_m, config.crossing_speed_m_s) =
                (field_of_view_deg, 2.0, 1.3);
        });
        let traffic_start_m = boat.list_obstacles().next().unwrap().center_m;
        // The boat stops in the lane, and turns until the crossing boat is 53 degrees off its bow.
        let heading = Point2::new(0.8, 0.6 * traffic_start_m.y.signum());
        while boat.get_stamp().to_seconds() < 90.0 {
            let speed_m_s = boat.get_state().velocity_m_s.x;
            let remaining_m = traffic_start_m.x - get_position_m(&boat).x;
            let command = match remaining_m.abs() < 0.1 && speed_m_s.abs() < 0.1 {
                true => create_command(0.0, compute_heading_error_rad(&boat, heading)),
                false => create_command(3.0 * (remaining_m - 1.2 * speed_m_s), 0.0),
            };
            boat.advance(command, STEP_S);
        }
        assert_eq!(boat.get_status().outcome, expected_outcome);
        assert!(boat.get_status().min_clearance_m < 7.0);
    }
}

#[test]
fn every_obstacle_is_rendered_on_its_bearing_as_the_boat_turns() {
    let mut boat = create_boat(1, |config| (config.width_px, config.height_px, config.coast) = (320, 120, 0.0));
    boat.advance(create_command(1.0, 0.0), 8.0);
    let mut checked_count = 0;
    for _ in 0..14 {
        boat.advance(create_command(0.0, 1.0), 0.5);
        let mask = boat.render_frame().mask;
        let optical_from_world = (boat.get_state().world_from_base * boat.get_base_from_optical()).inverse();
        for part in boat.list_obstacles().filter(|part| (part.center_m.xy() - get_position_m(&boat)).norm() < 30.0) {
            let point_m =
                optical_from_world * nalgebra::Point3::from(part.center_m + Vector::z() * part.radii_m.z / 2.0);
            let pixel =
                boat.get_camera().model.project(&point_m.coords).filter(|pixel| pixel[0] > 0.0 && pixel[1] > 0.0);
            if let Some(label) = pixel.and_then(|[x, y]| mask.get_pixel_checked(x.round() as u32, y.round() as u32)) {
                assert_eq!(label[0], OBSTACLE);
                checked_count += 1;
            }
        }
    }
    assert!(checked_count > 10, "{checked_count}");
}
