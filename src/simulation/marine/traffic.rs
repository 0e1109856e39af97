//! A boat that crosses the course of the steered boat, in a lane parallel to the y axis.

use super::SimulatedObstacle;
use crate::geometry::{PlanarPose, Point2};

/// The crossing boat waits until the steered boat is this near to its lane, so that an encounter does not depend on
/// the time that an autopilot takes to start.
pub(super) const DEPARTURE_DISTANCE_M: f64 = 20.0;
/// From 1.5 m/s, the crossing boat stops within 1.2 m.
const ACCELERATION_M_S2: f64 = 1.0;
/// The crossing boat gives way inside this distance from its bow, which is several times its stopping distance.
const GIVE_WAY_DISTANCE_M: f64 = 7.0;

pub(super) struct CrossingBoat {
    /// The hull, then the cabin.
    pub parts: [SimulatedObstacle; 2],
    cruising_speed_m_s: f64,
    has_departed: bool,
    is_giving_way: bool,
}

impl CrossingBoat {
    pub fn new(parts: [SimulatedObstacle; 2], cruising_speed_m_s: f64) -> Self {
        Self { parts, cruising_speed_m_s, has_departed: false, is_giving_way: false }
    }

    /// Advances by `step_s`. The boat stops for a camera that is ahead of its bow and cannot see the bow, and stays
    /// stopped until the camera has passed. A camera that sees it must avoid it.
    pub fn advance(&mut self, camera_pose: &PlanarPose, half_field_of_view_rad: f64, step_s: f64) {
        let hull = &self.parts[0];
        let direction = hull.heading * Point2::x();
        let bow_m = hull.center_m.xy() + direction * hull.radii_m.x;
        let camera_offset_m = camera_pose.translation.vector - bow_m;
        let bow_in_camera_m = camera_pose.inverse_transform_vector(&-camera_offset_m);
        let is_visible = bow_in_camera_m.angle(&Point2::x()) < half_field_of_view_rad;
        let is_camera_ahead = camera_offset_m.dot(&direction) > 0.0 && camera_offset_m.norm() < GIVE_WAY_DISTANCE_M;
        self.is_giving_way = is_camera_ahead && (self.is_giving_way || !is_visible);
        self.has_departed |= camera_offset_m.x > -DEPARTURE_DISTANCE_M;

        let target_speed_m_s = if self.has_departed && !self.is_giving_way { self.cruising_speed_m_s } else { 0.0 };
        let change_m_s = (direction * target_speed_m_s - hull.velocity_m_s).cap_magnitude(ACCELERATION_M_S2 * step_s);
        for part in &mut self.parts {
            part.velocity_m_s += change_m_s;
            *part = part.extrapolate(step_s);
        }
    }
}
