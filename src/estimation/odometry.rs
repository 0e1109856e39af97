//! The recent odometry of the robot's base, interpolated to the stamp of an image.

use nalgebra::Matrix6;

use super::pose::CameraPose;
use crate::geometry::{Pose, TransformBuffer, TransformError};
use crate::time::Stamp;

/// The frame names inside [`OdometryBuffer::history`], which do not depend on those in the messages.
const WORLD_KEY: &str = "odom";
const BASE_KEY: &str = "base";
/// Two periods of a 20 Hz odometry.
const MAX_LAG_S: f64 = 0.1;

/// One odometry message.
#[derive(Clone, Debug, PartialEq)]
pub struct OdometrySample {
    /// The measurement time.
    pub stamp: Stamp,
    /// The name of the world frame; empty if the message gives none.
    pub world_frame: String,
    /// The name of the base frame; empty if the message gives none.
    pub base_frame: String,
    /// The pose of the base.
    pub world_from_base: Pose,
    /// Over x, y, z and the rotations about the world's axes.
    pub covariance: Matrix6<f64>,
}

/// Odometry at the stamp of an image.
#[derive(Clone, Debug, PartialEq)]
pub struct OdometryMeasurement {
    /// The stamp of the image.
    pub stamp: Stamp,
    /// The name of the world frame.
    pub world_frame: String,
    /// The pose of the base.
    pub world_from_base: Pose,
    /// Of the latest sample.
    pub covariance: Matrix6<f64>,
    /// The camera's extrinsics from tf.
    pub base_from_optical: Result<Pose, TransformError>,
}

impl OdometryMeasurement {
    /// The camera pose, if tf gives the camera's extrinsics.
    pub fn get_camera_pose(&self) -> Option<CameraPose> {
        self.base_from_optical.as_ref().ok().map(|base_from_optical| self.compute_camera_pose(base_from_optical))
    }

    /// The pose of a camera with the extrinsics `base_from_optical`.
    pub fn compute_camera_pose(&self, base_from_optical: &Pose) -> CameraPose {
        // An error in the base's rotation moves the camera by its cross product with the lever arm.
        let lever_arm_m = self.world_from_base.rotation * base_from_optical.translation.vector;
        let mut jacobian = Matrix6::identity();
        jacobian.fixed_view_mut::<3, 3>(0, 3).copy_from(&-lever_arm_m.cross_matrix());
        let covariance = jacobian * self.covariance * jacobian.transpose();
        CameraPose::from_world_transform(self.stamp, &(self.world_from_base * base_from_optical), covariance)
    }
}

/// The recent poses of the base. They are stored apart from tf, which need not contain the odometry.
#[derive(Debug)]
pub struct OdometryBuffer {
    history: TransformBuffer,
    latest: Option<(Stamp, Matrix6<f64>)>,
    /// The name of the world frame in the latest message that gave one.
    pub world_frame: String,
    /// The name of the base frame in the latest message that gave one.
    pub base_frame: String,
}

impl Default for OdometryBuffer {
    fn default() -> Self {
        // The frame names of REP 105.
        Self {
            history: TransformBuffer::default(),
            latest: None,
            world_frame: "odom".into(),
            base_frame: "base_link".into(),
        }
    }
}

impl OdometryBuffer {
    /// Adds a sample.
    pub fn push(&mut self, sample: &OdometrySample) {
        self.history.insert(WORLD_KEY, BASE_KEY, Some(sample.stamp), sample.world_from_base);
        self.latest = Some((sample.stamp, sample.covariance));
        if !sample.world_frame.is_empty() {
            self.world_frame.clone_from(&sample.world_frame);
        }
        if !sample.base_frame.is_empty() {
            self.base_frame.clone_from(&sample.base_frame);
        }
    }

    /// The stamp of the sample that was added last.
    pub fn get_latest_stamp(&self) -> Option<Stamp> {
        self.latest.map(|(stamp, _)| stamp)
    }

    /// The newest pose of the base.
    pub fn get_latest_pose(&self) -> Option<Pose> {
        self.history.lookup_at(WORLD_KEY, BASE_KEY, None).ok()
    }

    /// Interpolates the odometry to `stamp`. Returns `None` if no sample is near `stamp`.
    pub fn interpolate(
        &self,
        stamp: Stamp,
        get_base_from_optical: impl FnOnce() -> Result<Pose, TransformError>,
    ) -> Option<OdometryMeasurement> {
        let (_, covariance) = self.latest?;
        // The buffer holds a pose that has never changed for longer, but a stationary base can start to move.
        self.history.get_lag_s(WORLD_KEY, BASE_KEY, stamp).filter(|&lag_s| lag_s <= MAX_LAG_S)?;
        let world_from_base = self.history.lookup(WORLD_KEY, BASE_KEY, stamp).ok()?;
        let world_frame = self.world_frame.clone();
        let base_from_optical = get_base_from_optical();
        Some(OdometryMeasurement { stamp, world_frame, world_from_base, covariance, base_from_optical })
    }
}
