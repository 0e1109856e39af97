//! The result of the marine processor for one frame.

use image::GrayImage;
use serde::Serialize;

use super::ranging::RangeError;
use crate::estimation::{CameraPose, EgoState, ImuRejection};
use crate::geometry::{CalibrationError, GroundPlane, Pixel, Pose};
use crate::imgproc::ImageQualityError;
use crate::mapping::Scan;
use crate::perception::detection::Obstacle;
use crate::perception::horizon::Horizon;
use crate::pipeline::status::{Severity, Status};
use crate::tracking::TrackedObject;

/// The reasons for unused inputs and missing outputs, and the state of the video stream.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MarineStatus {
    /// The reason for which the image is invalid.
    pub quality_error: Option<ImageQualityError>,
    /// The reason for which the IMU's measurement was not used.
    pub imu_rejection: Option<ImuRejection>,
    /// Whether the IMU is used although tf is incomplete.
    pub is_default_mounting_confirmed: bool,
    /// The reason for which the calibration was not used.
    pub calibration_error: Option<CalibrationError>,
    /// The learned error of the IMU's extrinsics; `None` without an IMU measurement.
    pub imu_offset_deg: Option<f64>,
    /// The reason for which there are no ranges and no scan.
    pub range_error: Option<RangeError>,
    /// False on the first frame, after a scene cut, and for separate images.
    pub is_continuous: bool,
    /// The rate at which the image rotates.
    pub roll_rate_deg_s: f64,
    /// Whether the backbone ran on this frame.
    pub is_keyframe: bool,
}

impl MarineStatus {
    /// Lists the diagnostics of the image and the IMU.
    pub fn list_input_statuses(&self) -> Vec<Status> {
        let mut statuses = Status::list_input_statuses(self.quality_error, self.imu_rejection);
        if self.is_default_mounting_confirmed {
            statuses.push(Status::new(
                "imu",
                Severity::Ok,
                "tf is incomplete, but the horizon confirms the default mounting",
            ));
        }
        statuses.push(match &self.calibration_error {
            // A driver without a calibration publishes zeros, which is not a fault.
            None | Some(CalibrationError::Uncalibrated) => Status::new("calibration", Severity::Ok, "valid or absent"),
            Some(error) => Status::new("calibration", Severity::Warning, format!("unused: {error}")),
        });
        statuses
    }
}

/// Water, sky, obstacles and the horizon in one frame.
#[derive(Clone, Debug, Serialize)]
pub struct MarinePerceptionResult {
    /// `None` if the horizon is neither detected nor given by an IMU.
    pub horizon: Option<Horizon>,
    /// Positive when the camera's right side is down. Requires intrinsics.
    pub roll_deg: Option<f64>,
    /// Positive when the camera looks down. Requires intrinsics.
    pub pitch_deg: Option<f64>,
    /// The standard deviation of roll and pitch.
    pub attitude_sigma_deg: Option<f64>,
    /// Of the segmentation, from 0 to 1.
    pub confidence: f64,
    /// The upper boundary of the water, from left to right.
    pub water_edge: Vec<Pixel>,
    /// The confirmed obstacles in the image, in descending order of confidence, with the shore last.
    pub obstacles: Vec<Obstacle>,
    /// `None` without ranges.
    pub scan: Option<Scan>,
    /// Only with the `gmm` method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub em_iterations: Option<usize>,
    /// The confirmed objects, including those that are hidden or out of view.
    #[serde(skip)]
    pub tracks: Vec<TrackedObject>,
    /// The camera's motion, which also determines the frame of positions, velocities and the map.
    #[serde(skip)]
    pub ego: EgoState,
    /// The class of each pixel.
    #[serde(skip)]
    pub mask: GrayImage,
    /// The camera pose, if it is accurate enough for metric outputs.
    #[serde(skip)]
    pub pose: Option<CameraPose>,
    /// The water surface, if the calibration, the camera height and the pose are all known.
    #[serde(skip)]
    pub plane: Option<GroundPlane>,
    /// The transform from the image's optical frame to the frame that its header names.
    #[serde(skip)]
    pub frame_from_optical: Pose,
    /// For diagnostics.
    #[serde(skip)]
    pub status: MarineStatus,
}
