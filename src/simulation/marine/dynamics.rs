//! The motion of a small survey boat with two thrusters: surge, sway and yaw with inertia, and rocking by the waves.

use std::f64::consts::TAU;

use super::MarineSimulatorConfig;
use crate::geometry::{PlanarPose, Point2, Pose, Rotation, Vector, Velocity, convert_to_pose3};
use crate::simulation::GRAVITY_M_S2;
use crate::time::Stamp;

/// From 1.5 m/s, the boat coasts for 2.25 m.
const SURGE_TIME_CONSTANT_S: f64 = 1.5;
/// The hulls resist sideways motion much more. In a turn of 0.5 rad/s, the drift angle is 11 degrees.
const SWAY_TIME_CONSTANT_S: f64 = 0.4;
const YAW_TIME_CONSTANT_S: f64 = 0.5;
/// The steady speeds at full thrust. Propellers and hulls are less efficient in reverse.
const MAX_FORWARD_SPEED_M_S: f64 = 3.0;
const MAX_REVERSE_SPEED_M_S: f64 = 1.5;
const MAX_YAW_RATE_RAD_S: f64 = 1.0;
/// Roll and pitch differ in period and phase, so that the attitude does not repeat soon.
const PITCH_PERIOD_RATIO: f64 = 0.74;
const ROLL_PHASE_RAD: f64 = 0.4;
const PITCH_PHASE_RAD: f64 = 2.0;
/// The step of the central difference that gives the angular velocity of the rocking.
const DIFFERENTIATION_STEP_S: f64 = 1e-3;

/// The input of the thrusters. Values beyond the boat's limits saturate, and NaN is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BoatCommand {
    /// The desired forward speed and yaw rate. The lateral speed is ignored.
    Velocity(Velocity),
    /// An autopilot's outputs, from -1 to 1.
    Actuators {
        /// Positive forward.
        throttle: f64,
        /// Positive to starboard, which is clockwise.
        steering: f64,
    },
}

impl BoatCommand {
    /// The forward speed and the yaw rate to which the boat converges.
    fn compute_steady_state(self) -> (f64, f64) {
        let (speed_m_s, yaw_rate_rad_s) = match self {
            Self::Velocity(velocity) => (velocity.linear_m_s.x, velocity.angular_rad_s),
            Self::Actuators { throttle, steering } => {
                let max_speed_m_s = if throttle < 0.0 { MAX_REVERSE_SPEED_M_S } else { MAX_FORWARD_SPEED_M_S };
                (throttle * max_speed_m_s, -steering * MAX_YAW_RATE_RAD_S)
            }
        };
        let saturate = |value: f64, min, max| if value.is_nan() { 0.0 } else { value.clamp(min, max) };
        (
            saturate(speed_m_s, -MAX_REVERSE_SPEED_M_S, MAX_FORWARD_SPEED_M_S),
            saturate(yaw_rate_rad_s, -MAX_YAW_RATE_RAD_S, MAX_YAW_RATE_RAD_S),
        )
    }
}

/// The true state of the boat's base, which is the center of its waterline, with x forward, y left and z up.
#[derive(Clone, Copy, Debug)]
pub struct BoatState {
    /// The simulated time.
    pub stamp: Stamp,
    /// The position and the attitude.
    pub world_from_base: Pose,
    /// In the world frame.
    pub velocity_m_s: Vector,
    /// What an ideal gyro measures, in the base frame.
    pub angular_velocity_rad_s: Vector,
    /// What an ideal accelerometer measures, in the base frame. It points up at rest.
    pub specific_force_m_s2: Vector,
}

/// The motion of the hull in the plane of the water.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct PlanarMotion {
    pub pose: PlanarPose,
    pub velocity: Velocity,
    /// In the world frame, over the last step.
    pub acceleration_m_s2: Point2,
}

impl PlanarMotion {
    /// Integrates over a positive `step_s`, which must be much shorter than the time constants.
    pub fn advance(&mut self, command: BoatCommand, step_s: f64) {
        let converge = |value: f64, target: f64, time_constant_s: f64| {
            target + (value - target) * (-step_s / time_constant_s).exp()
        };
        let (target_speed_m_s, target_yaw_rate_rad_s) = command.compute_steady_state();
        let previous = *self;
        let Velocity { linear_m_s, angular_rad_s } = previous.velocity;
        // In a turn, the boat slides outward until the hulls' lateral drag supplies the centripetal force.
        let target_sway_m_s = -linear_m_s.x * angular_rad_s * SWAY_TIME_CONSTANT_S;
        self.velocity = Velocity {
            linear_m_s: Point2::new(
                converge(linear_m_s.x, target_speed_m_s, SURGE_TIME_CONSTANT_S),
                converge(linear_m_s.y, target_sway_m_s, SWAY_TIME_CONSTANT_S),
            ),
            angular_rad_s: converge(angular_rad_s, target_yaw_rate_rad_s, YAW_TIME_CONSTANT_S),
        };
        self.pose *= previous.velocity.integrate(step_s / 2.0) * self.velocity.integrate(step_s / 2.0);
        self.pose.rotation.renormalize();
        self.acceleration_m_s2 = (self.get_world_velocity_m_s() - previous.get_world_velocity_m_s()) / step_s;
    }

    /// Adds the rocking at `time_s`.
    pub fn compute_state(&self, config: &MarineSimulatorConfig, time_s: f64) -> BoatState {
        let [earlier, level_from_base, later] = [-DIFFERENTIATION_STEP_S, 0.0, DIFFERENTIATION_STEP_S]
            .map(|step_s| compute_level_from_base(config, time_s + step_s));
        let rocking_rate_rad_s = (earlier.inverse() * later).scaled_axis() / (2.0 * DIFFERENTIATION_STEP_S);
        let turn_rate_rad_s = level_from_base.inverse() * Vector::z() * self.velocity.angular_rad_s;
        let world_from_base = convert_to_pose3(&self.pose) * level_from_base;
        BoatState {
            stamp: Stamp::from_seconds(time_s),
            world_from_base,
            velocity_m_s: self.get_world_velocity_m_s().push(0.0),
            angular_velocity_rad_s: rocking_rate_rad_s + turn_rate_rad_s,
            specific_force_m_s2: world_from_base.rotation.inverse() * self.acceleration_m_s2.push(GRAVITY_M_S2),
        }
    }

    fn get_world_velocity_m_s(&self) -> Point2 {
        self.pose.rotation * self.velocity.linear_m_s
    }
}

fn compute_level_from_base(config: &MarineSimulatorConfig, time_s: f64) -> Rotation {
    let compute_angle_rad = |amplitude_deg: f64, period_s: f64, phase_rad: f64| {
        amplitude_deg.to_radians() * (TAU * time_s / period_s + phase_rad).sin()
    };
    let roll_rad = compute_angle_rad(config.roll_deg, config.roll_period_s, ROLL_PHASE_RAD);
    let pitch_rad = compute_angle_rad(config.pitch_deg, PITCH_PERIOD_RATIO * config.roll_period_s, PITCH_PHASE_RAD);
    Rotation::from_euler_angles(roll_rad, pitch_rad, 0.0)
}
