//! The MAVLink link to an ArduPilot Rover autopilot: obstacles go to it, and its attitude and position come back.
//!
//! [`Link`] moves messages. [`Companion`] holds the protocol's state, and has neither I/O nor a clock.

mod boot_clock;
mod companion;
mod endpoint;
mod failsafe;
mod link;
mod rover_mode;
mod sectors;
mod setup;
mod telemetry;
mod timer;
mod visibility;

pub use mavlink::dialects::ardupilotmega as dialect;

pub use self::boot_clock::BootClock;
pub use self::companion::{Companion, ScanError};
pub use self::endpoint::{Endpoint, EndpointError};
pub use self::failsafe::{FailsafeAction, FailsafeConfig};
pub use self::link::Link;
pub use self::sectors::create_obstacle_distance;
pub use self::telemetry::{Translation, VehicleState};

/// The component id of the autopilot within its system.
const AUTOPILOT_COMPONENT_ID: u8 = dialect::MavComponent::MAV_COMP_ID_AUTOPILOT1 as u8;
/// Our component id. We share the autopilot's system id, so that a ground station shows our texts as the boat's.
const COMPANION_COMPONENT_ID: u8 = dialect::MavComponent::MAV_COMP_ID_OBSTACLE_AVOIDANCE as u8;

/// Creates a command to the autopilot of `system_id`, with its first two parameters.
fn create_command(system_id: u8, command: dialect::MavCmd, [param1, param2]: [f32; 2]) -> dialect::MavMessage {
    dialect::MavMessage::COMMAND_LONG(dialect::COMMAND_LONG_DATA {
        target_system: system_id,
        target_component: AUTOPILOT_COMPONENT_ID,
        command,
        param1,
        param2,
        ..Default::default()
    })
}
