//! Projection of pixels and masks onto the level plane under a camera, which is water or floor.

use image::GrayImage;

use super::attitude::Attitude;
use super::camera::Camera;
use super::planar::Point2;
use super::{ImageRotation, Pixel, Pose, Rotation, Vector};

/// The maximum range is that at which the angular error lengthens a range by this fraction.
const MAX_RELATIVE_RANGE_ERROR: f64 = 0.25;
/// Keeps the maximum range positive for any angular error.
const MAX_LIMITING_DIP_RAD: f64 = 1.0;
/// A ray within this many standard deviations of the horizon may not intersect the plane at all.
const MIN_DIP_SIGMAS: f64 = 2.0;

/// A camera at a known height and attitude above a level plane. The dip of a ray is its angle below the horizon.
#[derive(Clone, Copy, Debug)]
pub struct GroundPlane {
    pub(crate) camera: Camera,
    pub(crate) optical_from_level: Rotation,
    pub(crate) height_m: f64,
    dip_sigma_rad: f64,
    /// A ray with a smaller dip has no range.
    min_dip_rad: f64,
    max_range_m: f64,
}

impl GroundPlane {
    /// `attitude_sigma_rad` is the expected standard deviation of roll and pitch.
    pub fn new(camera: Camera, attitude: Attitude, height_m: f64, attitude_sigma_rad: f64) -> Self {
        let dip_sigma_rad = attitude_sigma_rad.hypot(camera.get_pixel_angle_rad());
        let limiting_dip_rad = dip_sigma_rad * (1.0 + 1.0 / MAX_RELATIVE_RANGE_ERROR);
        let max_range_m = height_m / limiting_dip_rad.min(MAX_LIMITING_DIP_RAD).tan();
        let optical_from_level = attitude.get_optical_from_level();
        let min_dip_rad = MIN_DIP_SIGMAS * dip_sigma_rad;
        Self { camera, optical_from_level, height_m, dip_sigma_rad, min_dip_rad, max_range_m }
    }

    /// Uses the standard deviation of one frame's attitude for ranges, if it is larger. The maximum range stays fixed.
    pub fn with_attitude_sigma(self, sigma_rad: f64) -> Self {
        Self { dip_sigma_rad: self.dip_sigma_rad.max(sigma_rad.hypot(self.camera.get_pixel_angle_rad())), ..self }
    }

    /// The standard deviation of a dip.
    pub fn get_dip_sigma_rad(&self) -> f64 {
        self.dip_sigma_rad
    }

    /// The dip of a pixel, which is negative above the horizon.
    pub fn compute_dip_rad(&self, pixel: Pixel) -> f64 {
        (-self.compute_level_ray(pixel).z).asin()
    }

    /// The pixel of a position in the level frame, which may lie outside the image. `None` outside the lens's range.
    pub fn project_position(&self, position_m: Point2) -> Option<Pixel> {
        self.camera.project(&self.compute_optical_ray(position_m))
    }

    /// Limits the maximum range to `range_m`.
    pub fn with_max_range(self, range_m: f64) -> Self {
        Self { max_range_m: self.max_range_m.min(range_m), ..self }
    }

    /// The rotation that makes the image upright, and this plane for the rotated image. The level frame is the same.
    pub fn rotate_upright(&self) -> (ImageRotation, Self) {
        let attitude = Attitude { up: self.optical_from_level * Vector::z() };
        let rotation = ImageRotation::from_angle(attitude.get_roll_rad());
        let upright_from_optical = Rotation::new(Vector::z() * f64::from(rotation.get_angle_deg()).to_radians());
        let optical_from_level = upright_from_optical * self.optical_from_level;
        (rotation, Self { camera: self.camera.rotate(rotation), optical_from_level, ..*self })
    }

    /// The pose of the level frame, whose origin is on the plane directly under the camera.
    pub fn get_optical_from_level(&self) -> Pose {
        let origin_m = self.optical_from_level * Vector::z() * -self.height_m;
        Pose::from_parts(origin_m.into(), self.optical_from_level)
    }

    /// The largest reliable range. It does not depend on the attitude, so it is constant while a boat rocks.
    pub fn get_max_range_m(&self) -> f64 {
        self.max_range_m
    }

    /// The bearing of a pixel from the camera's heading, positive to the left.
    pub fn compute_bearing_rad(&self, pixel: Pixel) -> f64 {
        let ray = self.compute_level_ray(pixel);
        ray.y.atan2(ray.x)
    }

    /// The horizontal range of a pixel, and its standard deviation. `None` near and above the horizon.
    pub fn compute_range_m(&self, pixel: Pixel) -> Option<(f64, f64)> {
        let dip_rad = self.compute_dip_rad(pixel);
        let range_m = self.height_m / dip_rad.tan();
        let sigma_m = self.height_m * self.dip_sigma_rad / dip_rad.sin().powi(2);
        (dip_rad > self.min_dip_rad).then_some((range_m, sigma_m))
    }

    /// The position of a pixel in the level frame. `None` near and above the horizon.
    pub fn project_pixel(&self, pixel: Pixel) -> Option<Point2> {
        let ray = self.compute_level_ray(pixel);
        (-ray.z > self.min_dip_rad).then(|| ray.xy() * (self.height_m / -ray.z))
    }

    /// The value of `mask` at a position in the level frame. `None` outside the image.
    #[inline]
    pub fn sample_mask(&self, mask: &GrayImage, position_m: Point2) -> Option<u8> {
        self.sample_mask_along_ray(mask, &self.compute_optical_ray(position_m))
    }

    /// The value of `mask` in the direction of a unit ray in the optical frame. `None` outside the image.
    #[inline]
    pub(crate) fn sample_mask_along_ray(&self, mask: &GrayImage, ray: &Vector) -> Option<u8> {
        let [x, y] = self.camera.project(ray)?.map(|coordinate| coordinate + 0.5);
        (x >= 0.0 && y >= 0.0).then(|| mask.get_pixel_checked(x as u32, y as u32))?.map(|pixel| pixel[0])
    }

    #[inline]
    fn compute_optical_ray(&self, position_m: Point2) -> Vector {
        self.optical_from_level * position_m.push(-self.height_m).normalize()
    }

    fn compute_level_ray(&self, pixel: Pixel) -> Vector {
        self.optical_from_level.inverse() * self.camera.unproject(pixel)
    }
}
