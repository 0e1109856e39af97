//! Measures how much an obstacle differs from the water beside it, to tell objects from foam, waves and reflections.
//!
//! Foam, glitter and wave faces are mixtures of the water's color and white. Paint and shadows are not.

use image::{GrayImage, Rgb, RgbImage};
use nalgebra::Vector3;

use super::bounding_box::BoundingBox;
use super::obstacle::{Obstacle, ObstacleClass};
use crate::perception::water::{OBSTACLE, WATER};

/// The water is sampled in the obstacle's rows, extended by its height but at least by this fraction of the image's.
const MIN_BAND_MARGIN_FRACTION: f32 = 0.04;
/// Fewer samples do not determine the water's variance. An obstacle with so little water around it is no wave.
const MIN_WATER_SAMPLE_COUNT: usize = 12;
const CONTRAST_WITHOUT_WATER: f32 = 10.0;
/// Beyond 255, so that the direction toward white is defined for overexposed water too.
const WHITE_LEVEL: f32 = 280.0;
/// Sensor and compression noise, in squared gray levels.
const NOISE_VARIANCE: f32 = 6.0;
/// Whitecaps are several standard deviations brighter than the water, so brightness counts this much on open water.
const OPEN_WATER_BRIGHTNESS_WEIGHT: f32 = 0.3;
/// The quantile of the pixels' contrasts. A mask includes some water, and a white hull has few dark parts.
const CONTRAST_QUANTILE: f32 = 0.75;
const SOLID_QUANTILE: f32 = 0.2;
/// A reflection lies in this section of its object's box, since waves scatter it far toward the camera.
const REFLECTION_SECTION: [[f32; 2]; 2] = [[-0.5, 1.5], [0.85, 20.0]];
const MAX_REFLECTION_HEIGHT_RATIO: f32 = 1.5;
const MIN_REFLECTION_CONTAINMENT: f32 = 0.6;
/// It differs from the water in the same direction as its object does, and is either fainter or flat.
const MIN_REFLECTION_COLOR_COSINE: f32 = 0.7;
const MAX_REFLECTION_CONTRAST_RATIO: f32 = 0.75;
const MIN_FLAT_ASPECT_RATIO: f32 = 1.5;
/// A more confident obstacle is an object in front of a similar one, such as a white dinghy before a white ship.
const MAX_REFLECTION_CONFIDENCE: f64 = 0.86;

/// The appearance of an obstacle in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Appearance {
    /// The color difference that foam cannot explain, in standard deviations of the water.
    pub contrast: f32,
    /// Whether there is water above it, so that it does not stand out against the sky or the shore.
    pub is_on_open_water: bool,
    /// Whether it has the position and the color of another obstacle's reflection.
    pub is_reflection: bool,
}

/// Sets the appearance of each of `obstacles`.
pub fn measure_appearances(obstacles: &mut [Obstacle], image: &RgbImage, mask: &GrayImage) {
    let mut color_offsets = Vec::new();
    for obstacle in obstacles.iter_mut() {
        let bounds = obstacle.get_bounds();
        let above = BoundingBox { top: bounds.top - 3.0, bottom: bounds.top - 1.0, ..bounds };
        obstacle.appearance.is_on_open_water = above.compute_label_fraction(mask, WATER) > 0.5;
        let measured = measure_contrast(obstacle, image, mask);
        obstacle.appearance.contrast = measured.map_or(CONTRAST_WITHOUT_WATER, |(contrast, _)| contrast);
        color_offsets.push(measured.map_or_default(|(_, offset)| offset));
    }
    for index in 0..obstacles.len() {
        let candidate = (&obstacles[index], &color_offsets[index]);
        obstacles[index].appearance.is_reflection =
            obstacles.iter().zip(&color_offsets).any(|object| is_reflection_of(candidate, object));
    }
}

/// Each obstacle comes with the offset of its mean color from the water's.
fn is_reflection_of(
    (candidate, offset): (&Obstacle, &Vector3<f32>),
    (object, object_offset): (&Obstacle, &Vector3<f32>),
) -> bool {
    let ([columns, rows], bounds) = (REFLECTION_SECTION, candidate.get_bounds());
    let [width, height] = bounds.get_size();
    object.class_name != ObstacleClass::Shore
        && candidate.confidence < MAX_REFLECTION_CONFIDENCE
        && height < MAX_REFLECTION_HEIGHT_RATIO * object.get_bounds().get_size()[1]
        && bounds.compute_fraction_inside(object.get_bounds().select_section(columns, rows))
            > MIN_REFLECTION_CONTAINMENT
        && offset.dot(object_offset) > MIN_REFLECTION_COLOR_COSINE * offset.norm() * object_offset.norm()
        && (offset.norm() < MAX_REFLECTION_CONTRAST_RATIO * object_offset.norm()
            || width >= MIN_FLAT_ASPECT_RATIO * height)
}

/// Returns the contrast, and the offset from the water's mean color to the obstacle's.
fn measure_contrast(obstacle: &Obstacle, image: &RgbImage, mask: &GrayImage) -> Option<(f32, Vector3<f32>)> {
    let sample_colors = |bounds: BoundingBox, label: u8| {
        let samples = bounds.sample_pixels(mask).zip(bounds.sample_pixels(image));
        samples.filter(move |(pixel, _)| pixel[0] == label).map(|(_, Rgb(color))| Vector3::from(color).cast::<f32>())
    };
    let bounds = obstacle.get_bounds();
    let margin_px = bounds.get_size()[1].max(MIN_BAND_MARGIN_FRACTION * mask.height() as f32);
    let band = BoundingBox {
        left: 0.0,
        top: bounds.top - margin_px / 2.0,
        right: mask.width() as f32,
        bottom: bounds.bottom + margin_px,
    };
    let water = WaterColors::fit(&sample_colors(band, WATER).collect::<Vec<_>>())?;

    let brightness_weight = if obstacle.appearance.is_on_open_water { OPEN_WATER_BRIGHTNESS_WEIGHT } else { 1.0 };
    let offsets: Vec<_> = sample_colors(bounds, OBSTACLE).map(|color| color - water.mean).collect();
    let contrasts = offsets.iter().map(|offset| water.compute_contrast(offset, brightness_weight));
    let brightnesses =
        offsets.iter().map(|offset| offset.dot(&water.white_direction) / water.brightness_variance.sqrt());
    // Foam has gaps, so an obstacle that is bright throughout is a white hull.
    let contrast = compute_quantile(contrasts.collect(), CONTRAST_QUANTILE)?
        .max(compute_quantile(brightnesses.collect(), SOLID_QUANTILE)?);
    Some((contrast, offsets.iter().sum::<Vector3<f32>>() / offsets.len() as f32))
}

fn compute_quantile(mut values: Vec<f32>, quantile: f32) -> Option<f32> {
    let index = (quantile * values.len() as f32) as usize;
    (index < values.len()).then(|| *values.select_nth_unstable_by(index, f32::total_cmp).1)
}

/// The distribution of the water's colors, along the direction toward white and across it.
struct WaterColors {
    mean: Vector3<f32>,
    white_direction: Vector3<f32>,
    brightness_variance: f32,
    hue_variance: f32,
}

impl WaterColors {
    fn fit(colors: &[Vector3<f32>]) -> Option<Self> {
        (colors.len() >= MIN_WATER_SAMPLE_COUNT).then(|| {
            let count = colors.len() as f32;
            let mean = colors.iter().sum::<Vector3<f32>>() / count;
            let white_direction = (Vector3::repeat(WHITE_LEVEL) - mean).normalize();
            let total_variance = colors.iter().map(|color| (color - mean).norm_squared()).sum::<f32>() / count;
            let brightness_variance =
                colors.iter().map(|color| (color - mean).dot(&white_direction).powi(2)).sum::<f32>() / count;
            let hue_variance = total_variance - brightness_variance + 2.0 * NOISE_VARIANCE;
            Self { mean, white_direction, brightness_variance: brightness_variance + NOISE_VARIANCE, hue_variance }
        })
    }

    fn compute_contrast(&self, offset: &Vector3<f32>, brightness_weight: f32) -> f32 {
        let brightness = offset.dot(&self.white_direction);
        let squared_hue_offset = (offset.norm_squared() - brightness.powi(2)).max(0.0);
        let weighted_brightness = if brightness > 0.0 { brightness_weight * brightness } else { brightness };
        (weighted_brightness.powi(2) / self.brightness_variance + squared_hue_offset / self.hue_variance).sqrt()
    }
}
