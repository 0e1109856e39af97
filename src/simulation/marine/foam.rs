//! Whitecaps: patches of foam that appear at random, move with the swell and dissolve.

use std::ops::Range;

use fastrand::Rng;

use crate::geometry::Point2;
use crate::random::{create_indexed_rng, sample_uniform};
use crate::simulation::noise::Noise;

/// The water is a grid of square cells. Each holds at most one patch in each of its cycles.
const CELL_SIZE_M: f64 = 4.0;
const CYCLE_S: f64 = 4.0;
const LIFETIMES_S: Range<f64> = 0.5..3.0;
/// The semi-axis along the wave crest. Across the crest it is shorter by the aspect ratio.
const RADII_M: Range<f64> = 0.3..1.4;
const ASPECT_RATIO: f64 = 0.6;
/// A wave breaks in this fraction of the patch's lifetime, and the foam dissolves in the remainder.
const GROWTH_FRACTION: f64 = 0.15;
/// The frequency and the amplitude of the noise that makes a patch's outline irregular.
const TEXTURE_FREQUENCY_PER_M: f64 = 4.0;
const TEXTURE_AMPLITUDE: f64 = 0.3;
/// The opacity for each unit of density, so that the middle of a new patch is opaque.
const OPACITY_GAIN: f64 = 2.5;

/// The foam of one sea at one instant.
pub struct Foam<'a> {
    pub noise: &'a Noise,
    pub seed: u64,
    /// The probability that a cell has a patch in one cycle.
    pub probability: f64,
    pub time_s: f64,
}

impl Foam<'_> {
    /// The opacity from 0 to 1 at `position_m`, which is in the frame that moves with the swell.
    #[inline]
    pub fn compute_opacity(&self, position_m: Point2) -> f32 {
        if self.probability == 0.0 {
            return 0.0;
        }
        let cell = (position_m / CELL_SIZE_M).map(f64::floor);
        let cell_index = ((cell.x as i64) << 32).wrapping_add(cell.y as i64);
        let mut cell_random = create_indexed_rng(self.seed, cell_index as u64);
        let cycles = self.time_s / CYCLE_S + cell_random.f64();
        let mut random = create_indexed_rng(cell_random.u64(..), cycles as u64);
        if random.f64() >= self.probability {
            return 0.0;
        }
        let age_fraction = cycles.fract() * CYCLE_S / sample_uniform(&mut random, LIFETIMES_S);
        let intensity = (age_fraction / GROWTH_FRACTION).min((1.0 - age_fraction) / (1.0 - GROWTH_FRACTION));
        let density = intensity.max(0.0) * sample_patch_profile(&mut random, position_m - cell * CELL_SIZE_M);
        if density <= 0.0 {
            return 0.0;
        }
        let texture_position = position_m * TEXTURE_FREQUENCY_PER_M;
        let texture = f64::from(self.noise.sample_fractal(texture_position.x, texture_position.y));
        (OPACITY_GAIN * density * (1.0 + TEXTURE_AMPLITUDE * texture)).clamp(0.0, 1.0) as f32
    }
}

/// Draws a patch inside a cell. Its profile is 1 at its center and negative outside it.
fn sample_patch_profile(random: &mut Rng, position_in_cell_m: Point2) -> f64 {
    let radii_m = Point2::new(ASPECT_RATIO, 1.0) * sample_uniform(random, RADII_M);
    let center_m = radii_m.map(|radius_m| sample_uniform(random, radius_m..CELL_SIZE_M - radius_m));
    1.0 - (position_in_cell_m - center_m).component_div(&radii_m).norm_squared()
}
