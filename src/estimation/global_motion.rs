//! Visual ego-motion: the global image motion between consecutive frames, and the detection of scene cuts.

use image::RgbImage;

use crate::geometry::{Camera, Rotation};
use crate::imgproc::{Frame, ImageMotion, ImageQualityError, Thumbnail, check_image_quality};
use crate::time::Stamp;

/// A larger mean residual after alignment is a scene cut; see [`Thumbnail::compute_mean_residual`].
const SCENE_CUT_RESIDUAL: f32 = 0.3;
/// A smaller mean residual shows consecutive video frames even if their motion is not smooth.
const CONTINUOUS_RESIDUAL: f32 = 0.05;
/// Each continuous frame adds 1 to the continuity score and each other frame subtracts the penalty, so that a second
/// of video tolerates a jolt of up to eight frames.
const MAX_CONTINUITY_SCORE: u8 = 25;
const DISCONTINUITY_PENALTY: u8 = 3;
/// The tolerance between consecutive motions of a real camera: alignment noise, plus the acceleration of a small boat.
const MOTION_NOISE_WIDTHS: f32 = 0.004;
const MAX_ACCELERATION_WIDTHS_S2: f32 = 3.0;
/// Below this frame interval, the noise of the alignment dominates the roll rate.
const MIN_ROLL_RATE_INTERVAL_S: f64 = 0.005;

/// The relation of a frame to the previous one.
pub struct FrameMotion {
    /// The stamp of the frame.
    pub stamp: Stamp,
    /// A downscaled copy of the frame.
    pub thumbnail: Thumbnail,
    /// The reason for which the frame is invalid, if it is.
    pub quality_error: Option<ImageQualityError>,
    /// Maps this frame to the previous one. `None` at a scene cut, across which no state is kept.
    pub motion: Option<ImageMotion>,
    /// Whether the frames are video. Separate images of one location can have a `motion`, but are not continuous.
    pub is_continuous: bool,
    /// The rate at which the image rotates; 0 unless the motion is smooth.
    pub roll_rate_deg_s: f64,
    /// Whether the stamps have jumped back.
    pub has_time_reset: bool,
}

impl FrameMotion {
    /// The rotation of `camera` since the previous frame that explains the image's motion. `None` unless continuous.
    pub fn compute_camera_rotation(&self, camera: &Camera) -> Option<Rotation> {
        let motion = self.motion.filter(|_| self.is_continuous)?;
        let (width, height) = (camera.size.0 as usize, camera.size.1 as usize);
        let center_px = [width, height].map(|side| (side as f32 - 1.0) / 2.0);
        let to_previous = motion.to_grid_transform((width, height), self.thumbnail.aspect_ratio);
        let [ray, previous_ray] = [center_px, to_previous(center_px[0], center_px[1]).into()]
            .map(|pixel: [f32; 2]| camera.unproject(pixel.map(f64::from)));
        let roll = Rotation::new(ray * -motion.get_roll_deg().to_radians());
        Some(roll * Rotation::rotation_between(&previous_ray, &ray)?)
    }
}

struct ReferenceFrame {
    stamp: Stamp,
    size: (u32, u32),
    thumbnail: Thumbnail,
}

/// Aligns each frame with the previous valid one.
#[derive(Default)]
pub struct GlobalMotionEstimator {
    reference: Option<ReferenceFrame>,
    previous_motion: Option<ImageMotion>,
    continuity_score: u8,
}

impl GlobalMotionEstimator {
    /// Processes the next frame. `resized_image` is that frame at any size, which saves resizing it twice.
    pub fn update(&mut self, frame: &Frame, resized_image: &RgbImage) -> FrameMotion {
        let size = frame.rgb.dimensions();
        let thumbnail = Thumbnail::new(resized_image, size.1 as f32 / size.0 as f32);
        let quality_error = check_image_quality(size, &thumbnail).err();
        let reference = self.reference.take();
        if quality_error.is_none() {
            self.reference = Some(ReferenceFrame { stamp: frame.stamp, size, thumbnail: thumbnail.clone() });
        }
        let mut result = FrameMotion {
            stamp: frame.stamp,
            thumbnail,
            quality_error,
            motion: None,
            is_continuous: false,
            roll_rate_deg_s: 0.0,
            has_time_reset: reference
                .as_ref()
                .is_some_and(|reference| frame.stamp.has_jumped_back_from(reference.stamp)),
        };
        if let Some(reference) = reference.filter(|reference| reference.size == size && !result.has_time_reset) {
            self.align_with(&reference, &mut result);
        }
        self.previous_motion = result.motion;
        if result.motion.is_none() {
            self.continuity_score = 0;
        }
        result
    }

    fn align_with(&mut self, reference: &ReferenceFrame, result: &mut FrameMotion) {
        let motion = result.thumbnail.estimate_motion(&reference.thumbnail);
        let residual = result.thumbnail.compute_mean_residual(&reference.thumbnail, motion);
        result.motion = (residual < SCENE_CUT_RESIDUAL).then_some(motion);
        if result.motion.is_none() {
            return;
        }
        let interval_s = result.stamp.seconds_since(reference.stamp);
        let tolerance_widths = MOTION_NOISE_WIDTHS + MAX_ACCELERATION_WIDTHS_S2 * interval_s.powi(2) as f32;
        let is_smooth =
            self.previous_motion.is_some_and(|previous| motion.compute_distance(previous) < tolerance_widths);
        self.continuity_score = if is_smooth || residual < CONTINUOUS_RESIDUAL {
            (self.continuity_score + 1).min(MAX_CONTINUITY_SCORE)
        } else {
            self.continuity_score.saturating_sub(DISCONTINUITY_PENALTY)
        };
        result.is_continuous = self.continuity_score > 0;
        if is_smooth && interval_s > MIN_ROLL_RATE_INTERVAL_S {
            result.roll_rate_deg_s = motion.get_roll_deg() / interval_s;
        }
    }
}
