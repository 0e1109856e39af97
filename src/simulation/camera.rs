//! A simulated camera, which traces one ray for each pixel.

use fastrand::Rng;
use image::{GrayImage, RgbImage};
use ndarray::Array2;
use rayon::prelude::*;

use super::Color;
use crate::config::{ConfigError, ensure_within};
use crate::geometry::{Calibration, CalibrationError, Camera, Rotation, Vector};
use crate::imgproc::ArrayExt;

const MAX_SIDE_PX: u32 = 4096;
/// A prime above [`MAX_SIDE_PX`], so that no two rows of any two images share a noise seed.
const ROW_SEED_STRIDE: u64 = 4099;
/// The peak of the triangular sensor noise, in gray levels.
const NOISE_AMPLITUDE_LEVELS: f32 = 3.0;

/// A camera with the precomputed ray of each pixel.
pub struct SimulatedCamera {
    /// The true calibration.
    pub calibration: Calibration,
    /// The camera model of that calibration.
    pub model: Camera,
    pub(super) rays: Array2<Vector>,
}

impl SimulatedCamera {
    pub(super) fn validate_parameters(size: (u32, u32), field_of_view_deg: f64) -> Result<(), ConfigError> {
        ensure_within("width_px", size.0, 16..=MAX_SIDE_PX)?;
        ensure_within("height_px", size.1, 16..=MAX_SIDE_PX)?;
        ensure_within("field_of_view_deg", field_of_view_deg, 5.0..=130.0)
    }

    pub(super) fn new(size: (u32, u32), field_of_view_deg: f64, distortion_k1: f64) -> Result<Self, CalibrationError> {
        let [center_x, center_y] = [size.0, size.1].map(|length| (f64::from(length) - 1.0) / 2.0);
        let focal_length_px = 1.0 / Camera::from_field_of_view(size, field_of_view_deg).get_pixel_angle_rad();
        let calibration = Calibration {
            size,
            matrix: [focal_length_px, 0.0, center_x, 0.0, focal_length_px, center_y, 0.0, 0.0, 1.0],
            distortion_model: "plumb_bob".into(),
            distortion: vec![distortion_k1, 0.0, 0.0, 0.0, 0.0],
            ..Calibration::default()
        };
        let model = Camera::new(&calibration, size)?;
        let shape = (size.1 as usize, size.0 as usize);
        let rays = Array2::from_shape_fn(shape, |(row, column)| model.unproject([column as f64, row as f64]));
        Ok(Self { calibration, model, rays })
    }

    /// Renders an image and its labels. `trace_ray` gives the color and the label along a unit ray in the world frame.
    pub(super) fn render_image(
        &self,
        world_from_optical: Rotation,
        noise_seed: u64,
        trace_ray: impl Fn(&Vector) -> (Color, u8) + Sync,
    ) -> (RgbImage, GrayImage) {
        let rotation = world_from_optical.to_rotation_matrix();
        let (width, height) = self.model.size;
        let mut image = RgbImage::new(width, height);
        let mut labels = GrayImage::new(width, height);
        let rows = image.par_chunks_mut(3 * width as usize).zip(labels.par_chunks_mut(width as usize));
        rows.enumerate().for_each(|(row, (image_row, label_row))| {
            let mut random = Rng::with_seed(noise_seed.wrapping_mul(ROW_SEED_STRIDE).wrapping_add(row as u64));
            let outputs = image_row.as_chunks_mut::<3>().0.iter_mut().zip(label_row);
            for ((pixel, label), ray) in outputs.zip(self.rays.get_row(row)) {
                let (color, ray_label) = trace_ray(&(rotation * ray));
                let noise_levels = NOISE_AMPLITUDE_LEVELS * (random.f32() - random.f32());
                *pixel = color.map(|value| (255.0 * value + noise_levels) as u8).into();
                *label = ray_label;
            }
        });
        (image, labels)
    }
}
