//! ROS messages without ROS, so that nodes and bag files share one set of types and conversions.

mod camera_info;
mod complexity;
mod geometry;
mod horizon;
mod image;
mod results;
mod scene;
mod sensors;
mod serialization;
mod tracks;
pub mod types;

pub use self::camera_info::{convert_to_calibration, create_camera_info, is_rectified};
pub use self::geometry::*;
pub use self::horizon::{FEATURES_TOPIC, convert_to_features};
pub use self::image::*;
pub use self::results::{MessageSink, ProcessedFrame, ResultTopics, Topic};
pub use self::sensors::*;
pub use self::serialization::{Encoding, Field, Message, MessageError, Reader};

/// The frame name of a camera whose recording gives none.
pub const CAMERA_FRAME: &str = "camera_optical";
/// The frame name of an IMU whose recording gives none.
pub const IMU_FRAME: &str = "imu";
