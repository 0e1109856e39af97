//! Camera models, the transform buffer, and projection onto a level plane.
//!
//! Frames follow REP 103. An *optical* frame has x right, y down and z forward; a *body* or *level* frame has
//! x forward, y left and z up. Pixel centers have integer coordinates.

mod attitude;
mod calibration;
mod camera;
mod distortion;
mod frame_convention;
mod image_rotation;
mod ned;
mod planar;
mod plane;
mod transforms;

pub use self::attitude::{Attitude, get_optical_from_body};
pub use self::calibration::{Calibration, CalibrationError, RegionOfInterest, SensorReadout};
pub use self::camera::Camera;
pub use self::frame_convention::{FrameConvention, ReferenceAxes};
pub use self::image_rotation::ImageRotation;
pub use self::ned::{swap_attitude_convention, swap_frd_and_flu, swap_ned_and_enu};
pub use self::planar::{PlanarPose, Point2, Velocity, convert_to_planar_pose, convert_to_pose3, wrap_angle_rad};
pub use self::plane::GroundPlane;
pub use self::transforms::{TransformBuffer, TransformError};

/// A direction or a position.
pub type Vector = nalgebra::Vector3<f64>;
/// A rotation from one frame's axes to another's.
pub type Rotation = nalgebra::UnitQuaternion<f64>;
/// A rigid transform from one frame to another.
pub type Pose = nalgebra::Isometry3<f64>;
/// A position in an image: column, then row.
pub type Pixel = [f64; 2];
