//! The color of a buoy, by the network and a vote of its pixels.

use image::{Rgb, RgbImage};

use super::bounding_box::BoundingBox;
use super::obstacle::BuoyColor;

/// The fractions of the box's width and height that vote. They exclude the background, a top mark and the waterline.
const VOTING_COLUMNS: [f32; 2] = [0.25, 0.75];
const VOTING_ROWS: [f32; 2] = [0.25, 0.85];
/// Below either limit, a pixel's hue is that of the illumination or of noise.
const MIN_SATURATION: f32 = 0.3;
const MIN_CHROMA_LEVELS: f32 = 15.0;
/// Water, sky and shadows are blue too, so blue paint must be more vivid.
const MIN_BLUE_SATURATION: f32 = 0.6;
const MIN_BLUE_CHROMA_LEVELS: f32 = 70.0;
/// The vote adds this logit to a color that has this fraction of the pixels, and proportionally less below it.
const VOTE_LOGIT: f32 = 4.0;
const FULL_VOTE_FRACTION: f32 = 0.4;
const COLORS: [BuoyColor; 7] = {
    use BuoyColor::*;
    [Red, Green, Yellow, White, Black, Orange, Blue]
};

/// Classifies the paint of the buoy in `bounds`, by the network's `color_logits` and the hues of the pixels.
pub fn classify_color(image: &RgbImage, bounds: BoundingBox, color_logits: [f32; 7]) -> BuoyColor {
    let pixels = bounds.select_section(VOTING_COLUMNS, VOTING_ROWS).sample_pixels(image);
    let votes: Vec<Option<BuoyColor>> = pixels.map(classify_pixel).collect();
    let compute_logit = |color: BuoyColor| {
        let fraction = votes.iter().filter(|&&vote| vote == Some(color)).count() as f32 / votes.len().max(1) as f32;
        color_logits[color as usize] + VOTE_LOGIT * (fraction / FULL_VOTE_FRACTION).min(1.0)
    };
    let scored_colors = COLORS.map(|color| (color, compute_logit(color)));
    scored_colors.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(BuoyColor::Black, |(color, _)| color)
}

/// `None` for a pixel that is achromatic, or whose hue is not that of a buoy paint.
fn classify_pixel(Rgb(channels): Rgb<u8>) -> Option<BuoyColor> {
    let [red, green, blue] = channels.map(f32::from);
    let value = red.max(green).max(blue);
    let chroma = value - red.min(green).min(blue);
    if chroma <= MIN_CHROMA_LEVELS.max(MIN_SATURATION * value) {
        return None;
    }
    let hue_sextants = match value {
        _ if value == red => (green - blue) / chroma,
        _ if value == green => 2.0 + (blue - red) / chroma,
        _ => 4.0 + (red - green) / chroma,
    };
    match (60.0 * hue_sextants).rem_euclid(360.0) {
        ..13.0 | 320.0.. => Some(BuoyColor::Red),
        13.0..36.0 => Some(BuoyColor::Orange),
        36.0..75.0 => Some(BuoyColor::Yellow),
        75.0..180.0 => Some(BuoyColor::Green),
        195.0..260.0 if chroma > MIN_BLUE_CHROMA_LEVELS.max(MIN_BLUE_SATURATION * value) => Some(BuoyColor::Blue),
        _ => None,
    }
}
