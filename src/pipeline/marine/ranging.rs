//! Bearings and ranges of obstacles, by projection onto the water surface.

use image::GrayImage;
use thiserror::Error;

use super::config::HorizonConfig;
use crate::estimation::CameraPose;
use crate::geometry::{CalibrationError, Camera, GroundPlane};
use crate::imgproc::UNKNOWN;
use crate::perception::detection::Obstacle;
use crate::round_to_thousandths;

/// The bearing is that of the box's center, but within this fraction of the image width from the contact point, so
/// that the bearing and the range of a wide obstacle refer to the same part of it.
const MAX_BEARING_OFFSET_FRACTION: f64 = 0.04;

/// The reason for which a frame has no ranges and no scan.
#[derive(Clone, Debug, Error, PartialEq)]
#[allow(missing_docs)]
pub enum RangeError {
    #[error("there is no calibration, and field_of_view_deg is not set")]
    MissingCalibration,
    #[error(transparent)]
    InvalidCalibration(#[from] CalibrationError),
    #[error(
        "there is no attitude: no valid IMU sample is near the image's stamp, and neither a horizon nor a shore gives one"
    )]
    MissingAttitude,
    #[error("camera_height_m is not set")]
    MissingHeight,
}

/// Sets the bearings of `obstacles` and, if the camera height is known, their ranges. Returns the water surface.
pub(super) fn locate_obstacles(
    obstacles: &mut [Obstacle],
    mask: &GrayImage,
    camera: Camera,
    pose: Option<&CameraPose>,
    config: &HorizonConfig,
) -> Result<GroundPlane, RangeError> {
    let plane = create_water_plane(camera, pose.ok_or(RangeError::MissingAttitude)?, config);
    let has_height = config.camera_height_m > 0.0;
    for obstacle in obstacles {
        set_bearing(obstacle, &plane, &camera);
        if has_height
            && is_waterline_visible(obstacle, mask)
            && let Some((range_m, sigma_m)) = plane.compute_range_m(obstacle.contact_px)
        {
            obstacle.range_m = Some(round_to_thousandths(range_m));
            obstacle.range_sigma_m = Some(round_to_thousandths(sigma_m));
        }
    }
    if has_height { Ok(plane) } else { Err(RangeError::MissingHeight) }
}

/// If the image or the ego mask ends the obstacle, the range of its lowest visible point is only an upper bound.
fn is_waterline_visible(obstacle: &Obstacle, mask: &GrayImage) -> bool {
    let [_, top, _, height] = obstacle.box_px;
    let [contact_column, contact_row] = obstacle.contact_px;
    let row_below = (top + height).max(contact_row + 1.0) as u32;
    mask.get_pixel_checked(contact_column as u32, row_below).is_some_and(|label| label[0] != UNKNOWN)
}

pub(super) fn create_water_plane(camera: Camera, pose: &CameraPose, config: &HorizonConfig) -> GroundPlane {
    GroundPlane::new(camera, pose.attitude, config.camera_height_m, config.attitude_error_deg.to_radians())
        .with_attitude_sigma(pose.get_tilt_sigma_rad())
}

fn set_bearing(obstacle: &mut Obstacle, plane: &GroundPlane, camera: &Camera) {
    let [contact_column, contact_row] = obstacle.contact_px;
    let max_offset_px = MAX_BEARING_OFFSET_FRACTION * f64::from(camera.size.0);
    let column = obstacle.get_center_px()[0].clamp(contact_column - max_offset_px, contact_column + max_offset_px);
    let bearing_rad = plane.compute_bearing_rad([column, contact_row]);
    // The standard deviation of a uniform distribution over the box's width, plus one pixel.
    let half_width_rad = obstacle.box_px[2] / 2.0 * camera.get_pixel_angle_rad();
    let sigma_rad = (half_width_rad / 3f64.sqrt()).hypot(camera.get_pixel_angle_rad());
    obstacle.bearing_deg = Some(round_to_thousandths(bearing_rad.to_degrees()));
    obstacle.bearing_sigma_deg = Some(round_to_thousandths(sigma_rad.to_degrees()));
}
