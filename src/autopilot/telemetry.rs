//! The autopilot's attitude and position, converted from NED and FRD to ENU and FLU.

use nalgebra::Quaternion;

use super::boot_clock::BootClock;
use super::dialect::{ATTITUDE_QUATERNION_DATA, LOCAL_POSITION_NED_DATA};
use crate::geometry::{
    Pose, Rotation, TransformBuffer, Vector, swap_attitude_convention, swap_frd_and_flu, swap_ned_and_enu,
};
use crate::time::Stamp;

/// A position is extrapolated by its velocity for two periods of the 4 Hz to which a ground station may reduce it.
const MAX_POSITION_AGE_S: f64 = 0.6;
/// A quaternion whose norm differs more from 1 is not an attitude.
const NORM_TOLERANCE: f64 = 0.01;
/// The frame names inside [`Telemetry::history`].
const WORLD_KEY: &str = "world";
const BASE_KEY: &str = "base";

/// The linear motion of the boat, in ENU from the origin of the autopilot's EKF.
#[derive(Clone, Copy, Debug)]
pub struct Translation {
    /// Its height is zero: a boat stays on the water, whereas the barometric altitude drifts.
    pub position_m: Vector,
    /// The velocity over ground.
    pub velocity_m_s: Vector,
}

/// The motion of the boat at one instant.
#[derive(Clone, Copy, Debug)]
pub struct VehicleState {
    /// The measurement time, on our clock.
    pub stamp: Stamp,
    /// From FLU to ENU.
    pub world_from_base: Rotation,
    /// In FLU.
    pub angular_velocity_rad_s: Vector,
    /// `None` while the autopilot has no position estimate.
    pub translation: Option<Translation>,
}

impl VehicleState {
    /// The pose of the base, which is at the origin while its position is unknown.
    pub fn get_pose(&self) -> Pose {
        Pose::from_parts(self.translation.map_or_default(|motion| motion.position_m).into(), self.world_from_base)
    }
}

pub struct Telemetry {
    /// `None` if the boot time is our time, as in a simulation in lockstep.
    clock: Option<BootClock>,
    /// With its boot time.
    translation: Option<(Stamp, Translation)>,
    /// With its boot time.
    latest_state: Option<(Stamp, VehicleState)>,
    history: TransformBuffer,
}

impl Telemetry {
    pub fn new(is_clock_shared: bool) -> Self {
        let clock = (!is_clock_shared).then(BootClock::default);
        Self { clock, translation: None, latest_state: None, history: TransformBuffer::default() }
    }

    pub fn get_latest_state(&self) -> Option<VehicleState> {
        self.latest_state.map(|(_, state)| state)
    }

    pub fn update_position(&mut self, message: &LOCAL_POSITION_NED_DATA) {
        let position_m = swap_ned_and_enu(Vector::new(message.x.into(), message.y.into(), 0.0));
        let velocity_m_s = swap_ned_and_enu(Vector::new(message.vx.into(), message.vy.into(), 0.0));
        if (position_m + velocity_m_s).sum().is_finite() {
            self.translation =
                Some((convert_boot_time(message.time_boot_ms), Translation { position_m, velocity_m_s }));
        }
    }

    /// Returns the new state, unless the message is invalid, a duplicate or out of order.
    pub fn update_attitude(&mut self, message: &ATTITUDE_QUATERNION_DATA, now: Stamp) -> Option<VehicleState> {
        let quaternion = Quaternion::new(message.q1, message.q2, message.q3, message.q4).cast::<f64>();
        let rates_rad_s = nalgebra::Vector3::new(message.rollspeed, message.pitchspeed, message.yawspeed).cast::<f64>();
        let is_valid = (quaternion.norm() - 1.0).abs() < NORM_TOLERANCE && rates_rad_s.sum().is_finite();
        let boot_time = convert_boot_time(message.time_boot_ms);
        let is_late = |previous: Stamp| boot_time <= previous && !boot_time.has_jumped_back_from(previous);
        if !is_valid || self.latest_state.is_some_and(|(previous, _)| is_late(previous)) {
            return None;
        }
        let state = VehicleState {
            stamp: self.clock.as_mut().map_or(boot_time, |clock| clock.convert_stamp(boot_time, now)),
            world_from_base: swap_attitude_convention(Rotation::new_normalize(quaternion)),
            angular_velocity_rad_s: swap_frd_and_flu(rates_rad_s),
            translation: self.extrapolate_translation(boot_time),
        };
        self.store_state(boot_time, state).then_some(state)
    }

    /// The pose of the base at `stamp`, and its latest pose. `None` unless the history covers `stamp`.
    pub fn get_poses_since(&self, stamp: Stamp) -> Option<[Pose; 2]> {
        Some([self.history.lookup(WORLD_KEY, BASE_KEY, stamp).ok()?, self.get_latest_state()?.get_pose()])
    }

    /// Returns whether the stamp differs from the previous one, which it does not in a backlog that arrives at once.
    fn store_state(&mut self, boot_time: Stamp, state: VehicleState) -> bool {
        let previous = self.latest_state.replace((boot_time, state)).map(|(_, previous)| previous);
        if previous.is_some_and(|previous| previous.translation.is_some() != state.translation.is_some()) {
            self.history = TransformBuffer::default();
        }
        self.history.insert(WORLD_KEY, BASE_KEY, Some(state.stamp), state.get_pose());
        previous.is_none_or(|previous| previous.stamp != state.stamp)
    }

    fn extrapolate_translation(&self, boot_time: Stamp) -> Option<Translation> {
        let (position_time, translation) = self.translation?;
        let age_s = boot_time.seconds_since(position_time);
        let position_m = translation.position_m + translation.velocity_m_s * age_s;
        (age_s.abs() <= MAX_POSITION_AGE_S).then_some(Translation { position_m, ..translation })
    }
}

fn convert_boot_time(time_boot_ms: u32) -> Stamp {
    Stamp(i64::from(time_boot_ms) * 1_000_000)
}
