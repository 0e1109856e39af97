//! Seeded random sampling that `fastrand` lacks.

use std::f64::consts::TAU;
use std::ops::Range;

use fastrand::Rng;

/// The golden ratio times 2^64, which spreads consecutive indices over the seeds.
const SEED_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

/// Creates the generator of one element of a sequence, so that the elements can be drawn in any order.
pub fn create_indexed_rng(seed: u64, index: u64) -> Rng {
    Rng::with_seed(seed ^ index.wrapping_mul(SEED_MULTIPLIER))
}

/// Samples the uniform distribution over `range`.
pub fn sample_uniform(rng: &mut Rng, range: Range<f64>) -> f64 {
    range.start + (range.end - range.start) * rng.f64()
}

/// Samples the standard normal distribution, by the Box-Muller transform.
pub fn sample_gaussian(rng: &mut Rng) -> f64 {
    let radius = (-2.0 * (1.0 - rng.f64()).ln()).sqrt();
    let angle_rad = TAU * rng.f64();
    radius * angle_rad.cos()
}
