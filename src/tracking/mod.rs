//! Association, confirmation and filtering of obstacles across frames. `docs/tracking.md` describes the method.

mod confirmation;
mod detection_tracker;
mod frame;
mod kinematics;
mod motion_filter;
mod template;
mod track;
mod tracker;

pub use self::detection_tracker::DetectionTracker;
pub use self::frame::TrackingFrame;
pub use self::track::TrackedObject;
pub use self::tracker::{Tracker, TrackingResult};
use crate::imgproc::ImageMotion;

/// Returns the transform from the previous frame to this one, in pixels. `motion` maps in the other direction.
fn create_forward_transform(motion: ImageMotion, (width, height): (u32, u32)) -> impl Fn([f32; 2]) -> [f32; 2] {
    let transform = motion.inverse().to_grid_transform((width as usize, height as usize), height as f32 / width as f32);
    move |[x, y]| transform(x, y).into()
}
