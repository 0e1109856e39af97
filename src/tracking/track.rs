//! One track: where its box is expected in the image, what it is, whether it is confirmed, and how it moves.

use std::collections::BTreeMap;

use image::GrayImage;
use nalgebra::Vector2;

use super::confirmation::Confirmation;
use super::frame::TrackingFrame;
use super::kinematics::Kinematics;
use crate::geometry::Pixel;
use crate::perception::detection::{BoundingBox, BuoyColor, Obstacle, ObstacleClass};
use crate::perception::water::WATER;
use crate::time::Stamp;

/// A track survives occlusion by waves, invalid frames or a missed cycle of the detector for this long.
const TIMEOUT_S: f64 = 2.0;
/// A track that was never confirmed is most probably a wave that has gone.
const TENTATIVE_TIMEOUT_S: f64 = 0.4;
/// An object with a position is predicted for this long while it is hidden or out of view.
const HIDDEN_TIMEOUT_S: f64 = 10.0;
/// Applies if the stamps do not advance.
const MAX_UNTIMED_MISS_COUNT: u32 = 120;
/// A track is missed, and not hidden, if this fraction of its predicted box is water.
const MIN_MISSED_WATER_FRACTION: f32 = 0.3;
/// The association gate is half of the box's size plus this margin, which covers parallax and the object's own motion.
const GATE_MARGIN_WIDTHS: f64 = 0.03;
/// The margin if sensors measure the rotation, which the image alone gives only roughly.
const MEASURED_GATE_MARGIN_WIDTHS: f64 = 0.015;
/// Costs relative to the distance in gate radii. They break ties in favor of a similar and established track.
const LOG_AREA_RATIO_COST: f64 = 0.2;
const UNOBSERVED_COST_PER_S: f64 = 0.1;
const CLASS_CHANGE_COST: f64 = 0.1;
const COLOR_CHANGE_COST: f64 = 0.4;
const LOG_RANGE_RATIO_COST: f64 = 1.0;
const TENTATIVE_COST: f64 = 0.5;
/// An obstacle can change between shore and another class only if its area changes by less than a factor of two.
const MAX_SHORE_LOG_AREA_RATIO: f64 = std::f64::consts::LN_2;
/// Earlier votes for a class or a color fade over this time, because a nearer view is more reliable.
const VOTE_TIME_CONSTANT_S: f64 = 3.0;

/// A confirmed object, which need not be in the latest frame.
#[derive(Clone, Debug, PartialEq)]
pub struct TrackedObject {
    /// The box is that of the latest observation, and the metric fields are predicted to the latest frame.
    pub obstacle: Obstacle,
    /// The time since that observation.
    pub unobserved_s: f64,
    /// Whether its velocity differs significantly from zero.
    pub is_moving: bool,
}

pub(super) struct Track {
    /// The latest observation, with the track's id, class and color.
    pub obstacle: Obstacle,
    confirmation: Confirmation,
    kinematics: Option<Kinematics>,
    /// The predicted center of the box; `None` outside the range of the lens.
    center_px: Option<Vector2<f64>>,
    /// The offset from the projection of the filtered position to the center of the latest box.
    center_offset_px: Option<Vector2<f64>>,
    class_votes: BTreeMap<ObstacleClass, f64>,
    color_votes: BTreeMap<BuoyColor, f64>,
    observation_stamp: Stamp,
    /// The time for which it has been in plain view without being observed.
    missed_s: f64,
    untimed_miss_count: u32,
}

impl Track {
    pub fn new(obstacle: Obstacle, frame: &TrackingFrame) -> Self {
        let mut track = Self {
            obstacle: Obstacle::default(),
            confirmation: Confirmation::new(&obstacle, frame.mask.len() as f64, frame.motion.is_continuous),
            kinematics: None,
            center_px: None,
            center_offset_px: None,
            class_votes: BTreeMap::new(),
            color_votes: BTreeMap::new(),
            observation_stamp: frame.motion.stamp,
            missed_s: 0.0,
            untimed_miss_count: 0,
        };
        track.store_observation(obstacle, frame, 0.0);
        track
    }

    pub fn is_confirmed(&self) -> bool {
        self.confirmation.is_confirmed()
    }

    pub fn has_expired(&self, stamp: Stamp) -> bool {
        let timeout_s = match self.kinematics {
            _ if self.obstacle.id == 0 => TENTATIVE_TIMEOUT_S,
            Some(_) if self.is_confirmed() => HIDDEN_TIMEOUT_S,
            _ => TIMEOUT_S,
        };
        self.get_unobserved_s(stamp) > timeout_s
            || self.missed_s >= TIMEOUT_S
            || self.untimed_miss_count >= MAX_UNTIMED_MISS_COUNT
    }

    pub fn get_unobserved_s(&self, stamp: Stamp) -> f64 {
        stamp.seconds_since(self.observation_stamp).abs()
    }

    /// The predicted box; `None` outside the range of the lens.
    pub fn get_predicted_bounds(&self) -> Option<BoundingBox> {
        let center_px = self.center_px?.add_scalar(0.5).cast().into();
        Some(BoundingBox::from_center(center_px, self.obstacle.get_bounds().get_size()))
    }

    /// Advances to `frame`. `rotate_pixel` maps the previous image to its image, as the camera's rotation does.
    pub fn predict(&mut self, frame: &TrackingFrame, interval_s: f64, rotate_pixel: impl Fn(Pixel) -> Option<Pixel>) {
        self.kinematics = self.kinematics.filter(|_| !frame.ego.has_reset);
        if let Some(kinematics) = &mut self.kinematics {
            kinematics.predict(interval_s, self.obstacle.class_name, frame.ego);
        }
        // A position also accounts for the object's own motion and for parallax, but it needs a measured heading.
        self.center_px = match self.project_position(frame).zip(self.center_offset_px) {
            Some((pixel, offset_px)) if frame.ego.is_yaw_measured => Some(pixel + offset_px),
            _ => self.center_px.and_then(|center_px| rotate_pixel(center_px.into())).map(Vector2::from),
        };
    }

    /// `None` if `obstacle` is outside the gate.
    pub fn compute_association_cost(&self, obstacle: &Obstacle, frame: &TrackingFrame) -> Option<f64> {
        let get_size_px = |obstacle: &Obstacle| Vector2::new(obstacle.box_px[2], obstacle.box_px[3]);
        let (size_px, previous_size_px) = (get_size_px(obstacle), get_size_px(&self.obstacle));
        let margin_widths =
            if frame.measured_rotation.is_some() { MEASURED_GATE_MARGIN_WIDTHS } else { GATE_MARGIN_WIDTHS };
        let gate_px = (size_px.sup(&previous_size_px) / 2.0).add_scalar(margin_widths * f64::from(frame.mask.width()));
        let distance = (Vector2::from(obstacle.get_center_px()) - self.center_px?).component_div(&gate_px).norm();
        let log_area_ratio = (size_px.product() / previous_size_px.product()).ln().abs();
        let classes = [obstacle.class_name, self.obstacle.class_name];
        let has_class_changed = classes[0] != classes[1];
        let has_color_changed =
            obstacle.color.zip(self.obstacle.color).is_some_and(|(color, previous)| color != previous);
        let predicted_range_m = self.kinematics.map(|kinematics| kinematics.compute_offset_m(frame.ego).norm());
        let log_range_ratio = obstacle
            .range_m
            .zip(predicted_range_m)
            .map_or_default(|(range_m, predicted_m)| (range_m / predicted_m).ln().abs());
        // The gate of a shore covers much of the image, and must not capture the objects in front of it.
        let involves_shore = classes.contains(&ObstacleClass::Shore);
        let is_compatible = !(has_class_changed && involves_shore) || log_area_ratio < MAX_SHORE_LOG_AREA_RATIO;
        (distance < 1.0 && is_compatible).then(|| {
            distance
                + LOG_AREA_RATIO_COST * log_area_ratio
                + CLASS_CHANGE_COST * f64::from(has_class_changed)
                + COLOR_CHANGE_COST * f64::from(has_color_changed)
                + LOG_RANGE_RATIO_COST * log_range_ratio
                + TENTATIVE_COST * f64::from(self.obstacle.id == 0)
                + UNOBSERVED_COST_PER_S * self.get_unobserved_s(frame.motion.stamp)
        })
    }

    pub fn add_observation(&mut self, obstacle: Obstacle, frame: &TrackingFrame, interval_s: f64, is_video: bool) {
        self.confirmation.add_observation(&obstacle, frame.mask.len() as f64, interval_s);
        // Separate images of one location share their ids, but not their measurements.
        if !is_video {
            (self.kinematics, self.class_votes, self.color_votes) = Default::default();
        }
        self.store_observation(obstacle, frame, interval_s);
    }

    /// Records that no obstacle of a valid frame belongs to this track.
    pub fn add_miss(&mut self, frame: &TrackingFrame, interval_s: f64) {
        self.untimed_miss_count += u32::from(interval_s == 0.0);
        if self.is_in_plain_view(frame.mask) {
            self.missed_s += interval_s;
            self.confirmation.add_miss(interval_s);
        }
        if let Some(kinematics) = &mut self.kinematics {
            kinematics.hold_if_static(frame.ego);
        }
    }

    /// Describes the track at the stamp of `frame`.
    pub fn to_object(&self, frame: &TrackingFrame) -> TrackedObject {
        let mut obstacle = self.obstacle.clone();
        if let Some(kinematics) = &self.kinematics {
            kinematics.write_to(&mut obstacle, frame.ego);
        }
        let is_moving = self.kinematics.is_some_and(|kinematics| kinematics.is_moving());
        TrackedObject { obstacle, unobserved_s: self.get_unobserved_s(frame.motion.stamp), is_moving }
    }

    fn is_in_plain_view(&self, mask: &GrayImage) -> bool {
        self.get_predicted_bounds().is_some_and(|bounds| {
            bounds.compute_fraction_inside(BoundingBox::from_image_size(mask.dimensions())) > 0.5
                && bounds.compute_label_fraction(mask, WATER) > MIN_MISSED_WATER_FRACTION
        })
    }

    fn project_position(&self, frame: &TrackingFrame) -> Option<Vector2<f64>> {
        frame.plane?.project_position(self.kinematics?.compute_offset_m(frame.ego)).map(Vector2::from)
    }

    fn store_observation(&mut self, mut obstacle: Obstacle, frame: &TrackingFrame, interval_s: f64) {
        self.vote_on_class(&mut obstacle, interval_s);
        if let Some(view) = frame.get_metric_view() {
            self.kinematics = match self.kinematics {
                // The nearest point of a shore slides along it, so it has no velocity.
                _ if obstacle.class_name == ObstacleClass::Shore => None,
                Some(kinematics) => kinematics.update(&obstacle, view, interval_s),
                None => Kinematics::create(&obstacle, view),
            };
        }
        let center_px = Vector2::from(obstacle.get_center_px());
        self.center_px = Some(center_px);
        self.center_offset_px = self.project_position(frame).map(|pixel| center_px - pixel);
        self.obstacle = Obstacle { id: self.obstacle.id, ..obstacle };
        (self.observation_stamp, self.missed_s, self.untimed_miss_count) = (frame.motion.stamp, 0.0, 0);
    }

    /// Gives `obstacle` the class and the color that the detector has reported most, also in a frame that it missed.
    fn vote_on_class(&mut self, obstacle: &mut Obstacle, interval_s: f64) {
        let decay = (-interval_s / VOTE_TIME_CONSTANT_S).exp();
        let is_detected = !matches!(obstacle.class_name, ObstacleClass::Other | ObstacleClass::Shore);
        let class =
            add_vote(&mut self.class_votes, is_detected.then_some(obstacle.class_name), obstacle.confidence, decay);
        let color = add_vote(&mut self.color_votes, obstacle.color, obstacle.confidence, decay);
        if let Some(class) = class.filter(|_| obstacle.class_name != ObstacleClass::Shore) {
            (obstacle.class_name, obstacle.color) = (class, color.filter(|_| class == ObstacleClass::Buoy));
        }
    }
}

/// Multiplies `votes` by `decay`, adds `weight` to `choice`, and returns the leader.
fn add_vote<T: Copy + Ord>(votes: &mut BTreeMap<T, f64>, choice: Option<T>, weight: f64, decay: f64) -> Option<T> {
    /// A single vote is forgotten after about ten seconds.
    const MIN_WEIGHT: f64 = 0.02;
    votes.values_mut().for_each(|weight| *weight *= decay);
    if let Some(choice) = choice {
        *votes.entry(choice).or_default() += weight;
    }
    votes.retain(|_, weight| *weight >= MIN_WEIGHT);
    votes.iter().max_by(|a, b| a.1.total_cmp(b.1)).map(|(&choice, _)| choice)
}
