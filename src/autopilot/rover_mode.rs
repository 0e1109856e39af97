//! The modes of ArduPilot Rover, by who steers in them.

use std::fmt;

use super::dialect::{HEARTBEAT_DATA, MavModeFlag};

/// Who steers the boat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Control {
    Manual,
    /// The boat drifts or keeps its position.
    Stationary,
    Autonomous,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RoverMode {
    /// The `custom_mode` of a heartbeat.
    pub number: u32,
    name: &'static str,
    pub control: Control,
}

impl RoverMode {
    pub const HOLD: Self = Self::new(4, "HOLD", Control::Stationary);
    pub const LOITER: Self = Self::new(5, "LOITER", Control::Stationary);
    /// Those of Rover 4.7.
    const ALL: [Self; 14] = [
        Self::new(0, "MANUAL", Control::Manual),
        Self::new(1, "ACRO", Control::Manual),
        Self::new(3, "STEERING", Control::Manual),
        Self::HOLD,
        Self::LOITER,
        Self::new(6, "FOLLOW", Control::Autonomous),
        Self::new(7, "SIMPLE", Control::Manual),
        Self::new(8, "DOCK", Control::Autonomous),
        Self::new(9, "CIRCLE", Control::Autonomous),
        Self::new(10, "AUTO", Control::Autonomous),
        Self::new(11, "RTL", Control::Autonomous),
        Self::new(12, "SMART_RTL", Control::Autonomous),
        Self::new(15, "GUIDED", Control::Autonomous),
        Self::new(16, "INITIALISING", Control::Stationary),
    ];

    const fn new(number: u32, name: &'static str, control: Control) -> Self {
        Self { number, name, control }
    }

    /// A mode of a later release is classified by the flag that Rover sets in the modes in which it steers.
    pub fn from_heartbeat(heartbeat: &HEARTBEAT_DATA) -> Self {
        let is_guided = heartbeat.base_mode.contains(MavModeFlag::MAV_MODE_FLAG_GUIDED_ENABLED);
        let control = if is_guided { Control::Autonomous } else { Control::Manual };
        let known_mode = Self::ALL.into_iter().find(|mode| mode.number == heartbeat.custom_mode);
        known_mode.unwrap_or(Self::new(heartbeat.custom_mode, "an unknown mode", control))
    }
}

impl fmt::Display for RoverMode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.name)
    }
}
