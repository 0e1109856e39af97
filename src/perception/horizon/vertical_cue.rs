//! Finds the edges of masts, walls and trunks. The plane through the camera and a vertical edge has a level normal.

use image::RgbImage;

use crate::estimation::{ElevationMeasurement, TiltCue};
use crate::geometry::Camera;
use crate::perception::water::{ClassScores, OBSTACLE};

/// The orientation is measured in blocks of this size, which are tall because the edges are.
const BLOCK_WIDTH_PX: usize = 8;
const BLOCK_HEIGHT_PX: usize = 16;
/// A block shows one straight edge if this fraction of its gradient energy has one direction.
const MIN_COHERENCE: f32 = 0.8;
/// In gray levels per pixel. Noise and compression determine the direction of a weaker gradient.
const MIN_RMS_GRADIENT: f32 = 4.0;
/// An edge that leans further in the image is a roof, a stay or a railing.
const MAX_LEAN_RAD: f32 = 0.45;
/// The error of one block's direction, including the lean of real masts and trunks.
const SIGMA_RAD: f64 = 0.035;
/// Many blocks belong to one mast or one wall.
const MAX_EFFECTIVE_COUNT: f64 = 8.0;
/// The Scharr filter, whose direction has far less bias than that of a central difference.
const SCHARR_WEIGHTS: [f32; 3] = [3.0 / 32.0, 10.0 / 32.0, 3.0 / 32.0];

/// Measures the edges on the obstacles of `scores`. `image` is the camera's image at any size.
pub fn measure_vertical_cue(image: &RgbImage, scores: &ClassScores, camera: &Camera) -> TiltCue {
    let (width, height) = (image.width() as usize, image.height() as usize);
    let labels = scores.get_labels();
    let scales = [f64::from(camera.size.0) / width as f64, f64::from(camera.size.1) / height as f64];
    let unproject = |x: f64, y: f64| camera.unproject([x * scales[0] - 0.5, y * scales[1] - 0.5]);
    let mut measurements = Vec::new();
    for top in (1..height.saturating_sub(BLOCK_HEIGHT_PX)).step_by(BLOCK_HEIGHT_PX) {
        for left in (1..width.saturating_sub(BLOCK_WIDTH_PX)).step_by(BLOCK_WIDTH_PX) {
            let (x, y) = (left + BLOCK_WIDTH_PX / 2, top + BLOCK_HEIGHT_PX / 2);
            if labels[[y * labels.nrows() / height, x * labels.ncols() / width]] == OBSTACLE
                && let Some(lean_rad) = measure_lean_rad(image, left, top)
            {
                let (x, y, (sin, cos)) = (x as f64, y as f64, f64::from(lean_rad).sin_cos());
                let direction = unproject(x + sin, y - cos).cross(&unproject(x - sin, y + cos)).normalize();
                measurements.push(ElevationMeasurement { direction, sine: 0.0, sigma: SIGMA_RAD });
            }
        }
    }
    TiltCue { measurements, max_effective_count: MAX_EFFECTIVE_COUNT }
}

/// Returns the clockwise angle of a block's edge from the image's vertical, by the structure tensor of its green channel.
fn measure_lean_rad(image: &RgbImage, left: usize, top: usize) -> Option<f32> {
    let pixels = image.as_chunks::<3>().0;
    let patch: [[f32; BLOCK_WIDTH_PX + 2]; BLOCK_HEIGHT_PX + 2] = std::array::from_fn(|row| {
        let row_pixels = &pixels[(top + row - 1) * image.width() as usize + left - 1..][..BLOCK_WIDTH_PX + 2];
        std::array::from_fn(|column| f32::from(row_pixels[column][1]))
    });
    // One accumulator for each column lets the compiler vectorize the loop.
    let mut sums = [[0.0_f32; BLOCK_WIDTH_PX]; 3];
    for rows in patch.array_windows::<3>() {
        for column in 0..BLOCK_WIDTH_PX {
            let (mut dx, mut dy) = (0.0, 0.0);
            for (index, weight) in SCHARR_WEIGHTS.into_iter().enumerate() {
                dx += weight * (rows[index][column + 2] - rows[index][column]);
                dy += weight * (rows[2][column + index] - rows[0][column + index]);
            }
            sums.iter_mut().zip([dx * dx, dx * dy, dy * dy]).for_each(|(sum, product)| sum[column] += product);
        }
    }
    let [xx, xy, yy] = sums.map(|sum| sum.iter().sum::<f32>() / (BLOCK_WIDTH_PX * BLOCK_HEIGHT_PX) as f32);
    let is_edge = xx + yy >= MIN_RMS_GRADIENT.powi(2) && (xx - yy).hypot(2.0 * xy) >= MIN_COHERENCE * (xx + yy);
    is_edge.then(|| 0.5 * (2.0 * xy).atan2(xx - yy)).filter(|lean_rad| lean_rad.abs() <= MAX_LEAN_RAD)
}
