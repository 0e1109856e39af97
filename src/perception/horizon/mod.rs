//! Detection of the horizon, its projection into the image, and the cues that replace it where land hides it.

mod detection;
mod great_circle;
mod projection;
mod segments;
mod shore_cue;
mod vertical_cue;

pub use self::detection::detect_horizon;
pub use self::projection::Horizon;
pub use self::shore_cue::measure_shore_cue;
pub use self::vertical_cue::measure_vertical_cue;
