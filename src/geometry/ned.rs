//! Conversions between the frames of autopilots (NED and FRD) and those of ROS (ENU and FLU).
//!
//! Each conversion is a half turn, and therefore its own inverse.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::{Rotation, Vector};

/// Converts a vector from north, east, down to east, north, up, or back.
pub fn swap_ned_and_enu(vector: Vector) -> Vector {
    Vector::new(vector.y, vector.x, -vector.z)
}

/// Converts a vector from forward, right, down to forward, left, up, or back.
pub fn swap_frd_and_flu(vector: Vector) -> Vector {
    Vector::new(vector.x, -vector.y, -vector.z)
}

/// Converts a rotation from FRD to NED into the same attitude as a rotation from FLU to ENU, or back.
pub fn swap_attitude_convention(world_from_body: Rotation) -> Rotation {
    let northeast = Vector::new(FRAC_1_SQRT_2, FRAC_1_SQRT_2, 0.0);
    Rotation::new(northeast * PI) * world_from_body * Rotation::new(Vector::x() * PI)
}
