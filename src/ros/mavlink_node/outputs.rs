//! Publishes the autopilot's estimates as `imu`, `odom` and tf.

use anyhow::Result;
use nalgebra::{Matrix3, Matrix6, Vector6};

use super::config::{MavlinkNodeConfig, SigmaConfig};
use crate::autopilot::{Translation, VehicleState};
use crate::geometry::Vector;
use crate::io::messages::types::{Header, Imu, Odometry, PoseWithCovariance, TFMessage, Twist, TwistWithCovariance};
use crate::io::messages::{
    ABSENT_CHANNEL, MessageSink, Topic, create_header, create_pose, create_quaternion, create_transform, create_vector,
};
use crate::ros::node::Node;
use crate::ros::publisher::Publishers;
use crate::time::Stamp;

/// Over two seconds of states.
const HISTORY_DEPTH: usize = 100;
/// The noise of a flight controller's filtered gyro on a vibrating hull.
const ANGULAR_VELOCITY_SIGMA_RAD_S: f64 = 0.01;

pub fn create_publishers(node: &mut Node, config: &MavlinkNodeConfig) -> Result<Publishers> {
    let mut topics = vec![Topic::new::<Imu>("imu", HISTORY_DEPTH), Topic::new::<Odometry>("odom", HISTORY_DEPTH)];
    topics.extend(config.publish_tf.then_some(Topic::new::<TFMessage>("/tf", HISTORY_DEPTH)));
    Publishers::create(node, &topics)
}

/// Publishes `state` with the ROS time `stamp`. Without a position, only `imu` is published.
pub fn publish_state(
    publishers: &mut Publishers,
    state: &VehicleState,
    stamp: Stamp,
    config: &MavlinkNodeConfig,
) -> Result<()> {
    if let Some(translation) = &state.translation {
        let header = create_header(stamp, &config.odom_frame);
        let create_link = || create_transform(&header, &config.base_frame, &state.get_pose());
        publishers.publish_if_subscribed("/tf", || TFMessage { transforms: vec![create_link()] })?;
        publishers.publish_if_subscribed("odom", || create_odometry(header, state, translation, config))?;
    }
    publishers
        .publish_if_subscribed("imu", || create_imu(create_header(stamp, &config.base_frame), state, &config.sigma))
}

fn create_imu(header: Header, state: &VehicleState, sigma: &SigmaConfig) -> Imu {
    let create_covariance = |sigmas: Vector| {
        let covariance = Matrix3::from_diagonal(&sigmas.component_mul(&sigmas));
        std::array::from_fn(|index| covariance[index])
    };
    let mut imu = Imu {
        header,
        orientation: create_quaternion(&state.world_from_base),
        orientation_covariance: create_covariance(get_attitude_sigmas_rad(sigma)),
        angular_velocity: create_vector(&state.angular_velocity_rad_s),
        angular_velocity_covariance: create_covariance(Vector::repeat(ANGULAR_VELOCITY_SIGMA_RAD_S)),
        ..Imu::default()
    };
    imu.linear_acceleration_covariance[0] = ABSENT_CHANNEL;
    imu
}

fn create_odometry(
    header: Header,
    state: &VehicleState,
    translation: &Translation,
    config: &MavlinkNodeConfig,
) -> Odometry {
    let twist = Twist {
        linear: create_vector(&(state.world_from_base.inverse() * translation.velocity_m_s)),
        angular: create_vector(&state.angular_velocity_rad_s),
    };
    let sigma = &config.sigma;
    let pose_covariance = create_motion_covariance(sigma.position_m, get_attitude_sigmas_rad(sigma));
    let twist_covariance = create_motion_covariance(sigma.velocity_m_s, Vector::repeat(ANGULAR_VELOCITY_SIGMA_RAD_S));
    Odometry {
        header,
        child_frame_id: config.base_frame.clone(),
        pose: PoseWithCovariance { pose: create_pose(&state.get_pose()), covariance: pose_covariance },
        twist: TwistWithCovariance { twist, covariance: twist_covariance },
    }
}

fn get_attitude_sigmas_rad(sigma: &SigmaConfig) -> Vector {
    Vector::new(sigma.tilt_deg, sigma.tilt_deg, sigma.heading_deg).map(f64::to_radians)
}

/// Over the three linear and the three angular axes.
fn create_motion_covariance(linear_sigma: f64, angular_sigmas: Vector) -> [f64; 36] {
    let sigmas = Vector6::from_iterator([linear_sigma; 3].into_iter().chain(angular_sigmas.iter().copied()));
    let covariance = Matrix6::from_diagonal(&sigmas.component_mul(&sigmas));
    std::array::from_fn(|index| covariance[index])
}
