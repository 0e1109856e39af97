//! Conversions of IMU samples, tf and odometry to and from ROS messages.

use nalgebra::Matrix6;

use super::geometry::{
    convert_to_pose, convert_to_stamp, convert_to_vector, convert_transform_to_pose, create_header, create_pose,
    create_vector,
};
use super::types::{self as msg, Imu, Odometry, TFMessage};
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{Calibration, Vector};
use crate::pipeline::{Measurement, TransformSample};

/// The first element of a covariance by which `sensor_msgs/Imu` marks a channel as absent.
pub const ABSENT_CHANNEL: f64 = -1.0;

/// A message other than an image.
#[derive(Clone, Debug, PartialEq)]
pub enum SensorMessage {
    /// An IMU sample.
    Imu(Box<Imu>),
    /// The calibration of the following images.
    Calibration(Calibration),
    /// From `/tf`.
    Transforms(TFMessage),
    /// From `/tf_static`.
    StaticTransforms(TFMessage),
    /// The pose of the robot's base.
    Odometry(Box<Odometry>),
}

impl SensorMessage {
    /// Converts the message to the pipeline's type.
    pub fn to_measurement(&self) -> Measurement {
        match self {
            Self::Imu(imu) => Measurement::Imu(convert_to_imu_sample(imu), imu.header.frame_id.clone()),
            Self::Calibration(calibration) => Measurement::Calibration(calibration.clone()),
            Self::Transforms(message) => Measurement::Transforms(convert_to_transform_samples(message)),
            Self::StaticTransforms(message) => Measurement::StaticTransforms(convert_to_transform_samples(message)),
            Self::Odometry(odometry) => Measurement::Odometry(Box::new(convert_to_odometry_sample(odometry))),
        }
    }
}

/// Converts an IMU message. Channels that it marks as absent become zero.
pub fn convert_to_imu_sample(imu: &Imu) -> ImuSample {
    let convert_channel = |value, covariance: &[f64; 9]| {
        if covariance[0] == ABSENT_CHANNEL { Vector::zeros() } else { convert_to_vector(value) }
    };
    let msg::Quaternion { x, y, z, w } = imu.orientation;
    ImuSample {
        stamp: convert_to_stamp(&imu.header.stamp),
        orientation: if imu.orientation_covariance[0] == ABSENT_CHANNEL { [0.0; 4] } else { [x, y, z, w] },
        angular_velocity: convert_channel(&imu.angular_velocity, &imu.angular_velocity_covariance),
        acceleration: convert_channel(&imu.linear_acceleration, &imu.linear_acceleration_covariance),
    }
}

/// Creates an IMU message.
pub fn create_imu(sample: &ImuSample, frame_id: &str) -> Imu {
    let [x, y, z, w] = sample.orientation;
    let mut imu = Imu {
        header: create_header(sample.stamp, frame_id),
        orientation: msg::Quaternion { x, y, z, w },
        angular_velocity: create_vector(&sample.angular_velocity),
        linear_acceleration: create_vector(&sample.acceleration),
        ..Imu::default()
    };
    if sample.orientation == [0.0; 4] {
        imu.orientation_covariance[0] = ABSENT_CHANNEL;
    }
    imu
}

/// Creates an odometry message without a twist.
pub fn create_odometry(sample: &OdometrySample) -> Odometry {
    let covariance = std::array::from_fn(|index| sample.covariance[(index / 6, index % 6)]);
    Odometry {
        header: create_header(sample.stamp, &sample.world_frame),
        child_frame_id: sample.base_frame.clone(),
        pose: msg::PoseWithCovariance { pose: create_pose(&sample.world_from_base), covariance },
        ..Odometry::default()
    }
}

fn convert_to_transform_samples(message: &TFMessage) -> Vec<TransformSample> {
    let convert_link = |link: &msg::TransformStamped| {
        Some(TransformSample {
            stamp: convert_to_stamp(&link.header.stamp),
            parent_frame: link.header.frame_id.clone(),
            child_frame: link.child_frame_id.clone(),
            parent_from_child: convert_transform_to_pose(&link.transform)?,
        })
    };
    message.transforms.iter().filter_map(convert_link).collect()
}

fn convert_to_odometry_sample(odometry: &Odometry) -> OdometrySample {
    OdometrySample {
        stamp: convert_to_stamp(&odometry.header.stamp),
        world_frame: odometry.header.frame_id.clone(),
        base_frame: odometry.child_frame_id.clone(),
        world_from_base: convert_to_pose(&odometry.pose.pose),
        covariance: Matrix6::from_row_slice(&odometry.pose.covariance),
    }
}
