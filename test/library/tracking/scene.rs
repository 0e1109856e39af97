//! Feeds the tracker with boxes that are computed by similar triangles, without rendering or networks.

use image::{GrayImage, RgbImage};
use sightline::estimation::{EgoState, FrameMotion};
use sightline::geometry::{Attitude, Camera, GroundPlane, PlanarPose, Point2};
use sightline::imgproc::{ImageMotion, Thumbnail};
use sightline::perception::detection::{Appearance, Obstacle, ObstacleClass};
use sightline::perception::water::WATER;
use sightline::time::Stamp;
use sightline::tracking::{Tracker, TrackingFrame, TrackingResult};

pub const FOCAL_LENGTH_PX: f64 = 320.0;
pub const ATTITUDE_SIGMA_RAD: f64 = 0.5f64.to_radians();

/// A level camera of 640x480 pixels, 1 m above the water, that moves along the world's x axis.
pub struct SyntheticScene {
    pub fps: f64,
    pub speed_m_s: f64,
    pub time_s: f64,
    pub is_continuous: bool,
    tracker: Tracker,
    mask: GrayImage,
    thumbnail: Thumbnail,
}

impl SyntheticScene {
    pub fn new(fps: f64, speed_m_s: f64) -> Self {
        let (mask, thumbnail) =
            (GrayImage::from_pixel(640, 480, [WATER].into()), Thumbnail::new(&RgbImage::new(64, 48), 0.75));
        Self { fps, speed_m_s, time_s: 0.0, is_continuous: true, tracker: Tracker::default(), mask, thumbnail }
    }

    /// Creates a clearly visible boat, 1 m wide and 0.5 m high, whose waterline is `row_error_px` too low.
    pub fn observe_boat(&self, position_m: Point2, row_error_px: f64) -> Obstacle {
        let offset_m = position_m - Point2::new(self.speed_m_s * self.time_s, 0.0);
        let scale_px_m = FOCAL_LENGTH_PX / offset_m.x;
        let [column, row] = [319.5 - offset_m.y * scale_px_m, 239.5 + scale_px_m + row_error_px];
        Obstacle {
            box_px: [column + 0.5 - scale_px_m / 2.0, row + 0.5 - scale_px_m / 2.0, scale_px_m, scale_px_m / 2.0],
            confidence: 0.9,
            class_name: ObstacleClass::Boat,
            range_m: Some(offset_m.norm() * scale_px_m / (row - 239.5)),
            contact_px: [column, row],
            appearance: Appearance { contrast: 8.0, ..Appearance::default() },
            ..Obstacle::default()
        }
    }

    pub fn process_frame(&mut self, obstacles: Vec<Obstacle>) -> TrackingResult {
        let stamp = Stamp::from_seconds(self.time_s);
        let motion = FrameMotion {
            stamp,
            thumbnail: self.thumbnail.clone(),
            quality_error: None,
            motion: Some(ImageMotion::IDENTITY),
            is_continuous: self.is_continuous && self.time_s > 0.0,
            roll_rate_deg_s: 0.0,
            has_time_reset: false,
        };
        let ego = EgoState {
            stamp,
            tracking_from_level: PlanarPose::translation(self.speed_m_s * self.time_s, 0.0),
            velocity_m_s: Point2::new(self.speed_m_s, 0.0),
            world_frame: Some("odom".into()),
            is_yaw_measured: true,
            has_reset: false,
        };
        let camera = Camera::from_field_of_view((640, 480), 90.0);
        let plane = GroundPlane::new(camera, Attitude::from_roll_pitch(0.0, 0.0), 1.0, ATTITUDE_SIGMA_RAD);
        self.time_s += 1.0 / self.fps;
        let frame = TrackingFrame {
            motion: &motion,
            mask: &self.mask,
            ego: &ego,
            measured_rotation: None,
            plane: Some(&plane),
        };
        self.tracker.update(obstacles, &frame, |_| true)
    }
}
