//! Locates an object in later frames by normalized cross-correlation with a small color template.

use image::RgbImage;
use nalgebra::{Matrix2, Vector2};

use crate::perception::detection::BoundingBox;

/// The template is a square grid of this many samples a side, stretched over the box and a margin of background.
const TEMPLATE_SIDE: usize = 12;
const TEMPLATE_BOX_RATIO: f32 = 1.3;
/// The search covers 0.4 box sizes each way around the position that the global motion predicts.
const SEARCH_RADIUS: usize = 4;
const SEARCH_SIDE: usize = TEMPLATE_SIDE + 2 * SEARCH_RADIUS;
const OFFSET_COUNT: usize = 2 * SEARCH_RADIUS + 1;
/// Subtracted from the correlation for each sample of offset, so that a template does not slide along the water edge.
const OFFSET_PENALTY: f32 = 0.015;
/// The scale changes by at most half of this step in a frame.
const SCALE_STEP: f32 = 1.12;
/// Below this correlation, the object is occluded or gone.
const MIN_CORRELATION: f32 = 0.45;
/// A patch with less than this fraction of the template's contrast correlates less, so that ripples do not match a buoy.
const MIN_CONTRAST_RATIO: f32 = 0.7;
/// Added to the variance, in squared 8-bit levels, so that noise in a uniform patch does not correlate.
const NOISE_VARIANCE: f32 = 2.0;
const ROW_LENGTH: usize = 3 * TEMPLATE_SIDE;

/// The appearance of an object, and its position in the latest frame.
pub(super) struct Template {
    /// Rows of interleaved RGB, with zero mean in each channel and a norm of 1.
    rows: [[f32; ROW_LENGTH]; TEMPLATE_SIDE],
    /// The norm before that normalization, which measures the contrast.
    norm: f32,
    center_px: Vector2<f32>,
    /// The columns are the image vectors between neighboring samples. They rotate and scale with the global motion.
    axes_px: Matrix2<f32>,
}

impl Template {
    pub fn capture(image: &RgbImage, bounds: BoundingBox) -> Self {
        let spacing_px = Vector2::from(bounds.get_size()) * TEMPLATE_BOX_RATIO / TEMPLATE_SIDE as f32;
        let mut template = Self {
            rows: [[0.0; ROW_LENGTH]; TEMPLATE_SIDE],
            norm: 0.0,
            center_px: bounds.get_center().into(),
            axes_px: Matrix2::from_diagonal(&spacing_px),
        };
        let patch = template.sample_patch::<TEMPLATE_SIDE>(image);
        let pixels = patch.as_flattened();
        let means =
            [0, 1, 2].map(|channel| pixels.iter().map(|pixel| pixel[channel]).sum::<f32>() / pixels.len() as f32);
        let values = template.rows.as_flattened_mut();
        for (index, value) in values.iter_mut().enumerate() {
            *value = pixels.as_flattened()[index] - means[index % 3];
        }
        let norm = values.iter().map(|value| value * value).sum::<f32>().sqrt().max(f32::EPSILON);
        values.iter_mut().for_each(|value| *value /= norm);
        Self { norm, ..template }
    }

    /// The object's box in the latest frame.
    pub fn get_bounds(&self) -> BoundingBox {
        // The extent of the inscribed ellipse, since the corners would inflate the box of a rotated object.
        let size_px = [0, 1].map(|axis| self.axes_px.row(axis).norm() * TEMPLATE_SIDE as f32 / TEMPLATE_BOX_RATIO);
        BoundingBox::from_center(self.center_px.into(), size_px)
    }

    /// Moves the template by a similarity transform of the image.
    pub fn apply_transform(&mut self, transform: impl Fn([f32; 2]) -> [f32; 2]) {
        // The long baseline keeps the rounding error of the positions out of the axes.
        const BASELINE_SAMPLES: f32 = 100.0;
        let transform_point = |point: Vector2<f32>| Vector2::from(transform(point.into()));
        let center_px = transform_point(self.center_px);
        let axes = [0, 1].map(|axis| {
            (transform_point(self.center_px + BASELINE_SAMPLES * self.axes_px.column(axis)) - center_px)
                / BASELINE_SAMPLES
        });
        (self.center_px, self.axes_px) = (center_px, Matrix2::from_columns(&axes));
    }

    /// Moves the template to the best match nearby. Returns false, and does not move it, if nothing matches.
    pub fn align_with(&mut self, image: &RgbImage) -> bool {
        let patch = self.sample_patch::<SEARCH_SIDE>(image);
        let correlations: [[f32; OFFSET_COUNT]; OFFSET_COUNT] =
            std::array::from_fn(|row| std::array::from_fn(|column| self.compute_correlation(&patch, row, column)));
        let to_offset =
            |row: usize, column: usize| Vector2::new(column as f32, row as f32).add_scalar(-(SEARCH_RADIUS as f32));
        let compute_merit = |&(row, column): &(usize, usize)| {
            correlations[row][column] - OFFSET_PENALTY * to_offset(row, column).norm()
        };
        let indices = (0..OFFSET_COUNT).flat_map(|row| (0..OFFSET_COUNT).map(move |column| (row, column)));
        let (row, column) = indices.max_by(|a, b| compute_merit(a).total_cmp(&compute_merit(b))).unwrap_or_default();
        if correlations[row][column] < MIN_CORRELATION {
            return false;
        }
        let fraction = Vector2::new(
            interpolate_peak(&correlations[row], column),
            interpolate_peak(&correlations.map(|values| values[column]), row),
        );
        self.center_px += self.axes_px * (to_offset(row, column) + fraction);
        self.adjust_scale(image);
        true
    }

    /// Follows the growth of an object that comes nearer, which the global motion of the distant scene does not show.
    fn adjust_scale(&mut self, image: &RgbImage) {
        let correlations = [-1, 0, 1].map(|exponent| {
            let scaled = Self { axes_px: self.axes_px * SCALE_STEP.powi(exponent), ..*self };
            self.compute_correlation(&scaled.sample_patch::<TEMPLATE_SIDE>(image), 0, 0)
        });
        self.axes_px *= SCALE_STEP.powf(interpolate_peak(&correlations, 1));
    }

    /// Each sample is the mean of four pixels, which limits aliasing in a large box.
    fn sample_patch<const SIDE: usize>(&self, image: &RgbImage) -> [[[f32; 3]; SIDE]; SIDE] {
        let corner_offsets = [[-0.25, -0.25], [0.25, -0.25], [-0.25, 0.25], [0.25, 0.25]]
            .map(|offset| self.axes_px * Vector2::from(offset));
        std::array::from_fn(|row| {
            std::array::from_fn(|column| {
                let grid_position = Vector2::new(column as f32, row as f32).add_scalar(-(SIDE as f32 - 1.0) / 2.0);
                let center = self.center_px + self.axes_px * grid_position;
                let pixels = corner_offsets.map(|offset| {
                    let position = center + offset;
                    image[((position.x as u32).min(image.width() - 1), (position.y as u32).min(image.height() - 1))].0
                });
                [0, 1, 2].map(|channel| pixels.iter().map(|pixel| f32::from(pixel[channel])).sum::<f32>() / 4.0)
            })
        })
    }

    /// Correlates the template with the window of `patch` whose top left sample is at `top` and `left`.
    fn compute_correlation<const SIDE: usize>(&self, patch: &[[[f32; 3]; SIDE]; SIDE], top: usize, left: usize) -> f32 {
        // One accumulator for each position in a row lets the compiler vectorize the loop.
        let [mut sums, mut squares, mut products] = [[0.0_f32; ROW_LENGTH]; 3];
        for (template_row, patch_row) in self.rows.iter().zip(&patch[top..]) {
            let values = &patch_row[left..].as_flattened()[..ROW_LENGTH];
            for index in 0..ROW_LENGTH {
                sums[index] += values[index];
                squares[index] += values[index] * values[index];
                products[index] += values[index] * template_row[index];
            }
        }
        let sample_count = (TEMPLATE_SIDE * TEMPLATE_SIDE) as f32;
        let channel_sums = [0, 1, 2].map(|channel| sums[channel..].iter().step_by(3).sum::<f32>());
        let mean_energy = channel_sums.iter().map(|sum| sum * sum).sum::<f32>() / sample_count;
        let energy = (squares.iter().sum::<f32>() - mean_energy).max(0.0) + 3.0 * sample_count * NOISE_VARIANCE;
        products.iter().sum::<f32>() / energy.sqrt().max(MIN_CONTRAST_RATIO * self.norm)
    }
}

/// Returns the offset from `index` to the vertex of the parabola through it and its neighbors; 0 at either end.
fn interpolate_peak(values: &[f32], index: usize) -> f32 {
    match values.get(index.wrapping_sub(1)..index + 2) {
        Some(&[before, peak, after]) if before + after < 2.0 * peak => {
            (0.5 * (before - after) / (before + after - 2.0 * peak)).clamp(-0.5, 0.5)
        }
        _ => 0.0,
    }
}
