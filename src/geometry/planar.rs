//! Positions, poses and velocities in a level plane.

use std::f64::consts::TAU;

use super::{Pose, Rotation, Vector};

/// A position in the plane, in meters.
pub type Point2 = nalgebra::Vector2<f64>;
/// A position and a heading in the plane.
pub type PlanarPose = nalgebra::Isometry2<f64>;

/// The velocity of a base, in its own frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Velocity {
    /// Forward and to the left.
    pub linear_m_s: Point2,
    /// Positive counterclockwise.
    pub angular_rad_s: f64,
}

impl Velocity {
    /// Creates a rotation in place.
    pub fn from_angular(angular_rad_s: f64) -> Self {
        Self { angular_rad_s, ..Self::default() }
    }

    /// The displacement of the base after `step_s`, by the midpoint rule.
    pub fn integrate(self, step_s: f64) -> PlanarPose {
        let half_rotation = PlanarPose::rotation(self.angular_rad_s * step_s / 2.0);
        half_rotation * PlanarPose::from(self.linear_m_s * step_s) * half_rotation
    }
}

/// Converts a planar pose to a pose in the plane z = 0.
pub fn convert_to_pose3(pose: &PlanarPose) -> Pose {
    Pose::from_parts(pose.translation.vector.push(0.0).into(), Rotation::new(Vector::z() * pose.rotation.angle()))
}

/// Projects a pose onto the plane z = 0. The heading is that of its x axis.
pub fn convert_to_planar_pose(pose: &Pose) -> PlanarPose {
    let forward = pose.rotation * Vector::x();
    PlanarPose::new(pose.translation.vector.xy(), forward.y.atan2(forward.x))
}

/// Wraps an angle into the range from -pi to pi.
pub fn wrap_angle_rad(angle_rad: f64) -> f64 {
    angle_rad - TAU * (angle_rad / TAU).round()
}
