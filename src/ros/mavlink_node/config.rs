//! The parameters of `mavlink_node`. `docs/mavlink_node.md` explains each key.

use serde::{Deserialize, Serialize};

use crate::autopilot::FailsafeConfig;
use crate::config::{Config, ConfigError, ensure_satisfied, ensure_within};

/// The standard deviations of the autopilot's estimates, for which ArduPilot reports none.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SigmaConfig {
    pub tilt_deg: f64,
    pub heading_deg: f64,
    pub position_m: f64,
    pub velocity_m_s: f64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct MavlinkNodeConfig {
    pub endpoint: String,
    pub system_id: u32,
    pub failsafe: FailsafeConfig,
    pub odom_frame: String,
    pub base_frame: String,
    pub publish_tf: bool,
    pub sigma: SigmaConfig,
    pub use_sim_time: bool,
}

impl Default for MavlinkNodeConfig {
    fn default() -> Self {
        Self {
            endpoint: String::new(),
            system_id: 1,
            failsafe: FailsafeConfig::default(),
            odom_frame: "odom".into(),
            base_frame: "base_link".into(),
            publish_tf: true,
            sigma: SigmaConfig { tilt_deg: 0.5, heading_deg: 3.0, position_m: 0.5, velocity_m_s: 0.1 },
            use_sim_time: false,
        }
    }
}

impl Config for MavlinkNodeConfig {
    fn validate(&self) -> Result<(), ConfigError> {
        ensure_within("system_id", self.system_id, 1..=255)?;
        ensure_satisfied(!self.odom_frame.is_empty(), "odom_frame", &self.odom_frame, "a frame name")?;
        let is_own_frame = !self.base_frame.is_empty() && self.base_frame != self.odom_frame;
        ensure_satisfied(is_own_frame, "base_frame", &self.base_frame, "a frame name other than odom_frame")?;
        ensure_within("sigma.tilt_deg", self.sigma.tilt_deg, 0.01..=10.0)?;
        ensure_within("sigma.heading_deg", self.sigma.heading_deg, 0.01..=90.0)?;
        ensure_within("sigma.position_m", self.sigma.position_m, 0.01..=100.0)?;
        ensure_within("sigma.velocity_m_s", self.sigma.velocity_m_s, 0.01..=10.0)?;
        self.failsafe.validate()
    }
}

impl MavlinkNodeConfig {
    /// Whether the parameter `key` can change at run time.
    pub fn is_writable(key: &str) -> bool {
        key.starts_with("failsafe.") || key.starts_with("sigma.")
    }
}
