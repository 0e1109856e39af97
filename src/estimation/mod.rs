//! State estimation: the IMU filter, visual ego-motion, and their fusion with odometry into a [`CameraPose`].

mod ego_motion;
mod frozen_camera;
mod global_motion;
mod gravity;
mod gyro_validation;
mod horizon_fusion;
mod imu_buffer;
mod imu_config;
mod odometry;
mod pose;
mod pose_estimator;
mod tilt_selection;
mod visual_attitude;

pub use self::ego_motion::{EgoMotionEstimator, EgoState};
pub use self::frozen_camera::{FrozenCameraDetector, Liveness, SceneDistance};
pub use self::global_motion::{FrameMotion, GlobalMotionEstimator};
pub use self::horizon_fusion::{AttitudeSource, HorizonMeasurement, ImuRejection, LOW_CONTRAST_CONFIDENCE};
pub use self::imu_buffer::{ImuBuffer, ImuMeasurement, ImuSample};
pub use self::imu_config::{ImuConfig, TiltSource};
pub use self::odometry::{OdometryBuffer, OdometryMeasurement, OdometrySample};
pub use self::pose::CameraPose;
pub use self::pose_estimator::{PoseEstimate, PoseEstimator};
pub use self::tilt_selection::{ImuError, TiltOrigin};
pub use self::visual_attitude::{ElevationMeasurement, TiltCue, VisualAttitudeFilter};
