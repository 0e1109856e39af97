//! Requests the autopilot's message streams, and checks the parameters without which it ignores obstacles.

use mavlink::{Message, MessageData};

use super::dialect::{
    ATTITUDE_QUATERNION_DATA, HEARTBEAT_DATA, LOCAL_POSITION_NED_DATA, MavCmd, MavMessage, PARAM_REQUEST_READ_DATA,
};
use super::timer::Timer;
use super::{AUTOPILOT_COMPONENT_ID, create_command};
use crate::time::Stamp;

/// Message ids with their rates in Hz. Rover's default loop rate allows 40 Hz at most. Unlike `ATTITUDE`, the quaternion
/// is in none of the stream groups whose rates a ground station sets. The heartbeat's rate bounds the delay of a stop.
const STREAMS: [(u32, f64); 3] =
    [(ATTITUDE_QUATERNION_DATA::ID, 40.0), (LOCAL_POSITION_NED_DATA::ID, 10.0), (HEARTBEAT_DATA::ID, 5.0)];
/// A stream that falls below this fraction of its rate in one interval, as after a reboot, is requested again.
const MIN_RATE_FRACTION: f64 = 0.5;
const STREAM_CHECK_INTERVAL_S: f64 = 1.0;
/// Parameter names with the values that work: a MAVLink proximity sensor, and a path planner that includes BendyRuler.
const REQUIRED_PARAMETERS: [(&str, &[f32]); 2] = [("PRX1_TYPE", &[2.0]), ("OA_TYPE", &[1.0, 3.0])];
const PARAMETER_CHECK_INTERVAL_S: f64 = 10.0;

#[derive(Default)]
pub struct AutopilotSetup {
    message_counts: [u32; STREAMS.len()],
    parameter_values: [Option<f32>; REQUIRED_PARAMETERS.len()],
    stream_timer: Timer,
    parameter_timer: Timer,
}

impl AutopilotSetup {
    pub fn handle_message(&mut self, message: &MavMessage) {
        if let Some(index) = STREAMS.iter().position(|&(id, _)| id == message.message_id()) {
            self.message_counts[index] += 1;
        }
        if let MavMessage::PARAM_VALUE(parameter) = message
            && let Some(index) =
                REQUIRED_PARAMETERS.iter().position(|&(name, _)| parameter.param_id.to_str() == Ok(name))
        {
            self.parameter_values[index] = Some(parameter.param_value);
        }
    }

    /// Returns the requests that are due.
    pub fn update(&mut self, system_id: u8, now: Stamp) -> Vec<MavMessage> {
        let mut requests = Vec::new();
        if self.stream_timer.poll(now, STREAM_CHECK_INTERVAL_S) {
            for ((id, rate_hz), count) in STREAMS.into_iter().zip(std::mem::take(&mut self.message_counts)) {
                if f64::from(count) < MIN_RATE_FRACTION * rate_hz * STREAM_CHECK_INTERVAL_S {
                    let parameters = [id as f32, (1e6 / rate_hz) as f32];
                    requests.push(create_command(system_id, MavCmd::MAV_CMD_SET_MESSAGE_INTERVAL, parameters));
                }
            }
        }
        if self.parameter_timer.poll(now, PARAMETER_CHECK_INTERVAL_S) {
            requests.extend(REQUIRED_PARAMETERS.map(|(name, _)| create_parameter_request(system_id, name)));
        }
        requests
    }

    /// Lists the parameters with a wrong value, as `NAME=value`. Returns `None` until all values have arrived.
    pub fn list_wrong_parameters(&self) -> Option<Vec<String>> {
        let mut assignments = Vec::new();
        for ((name, allowed_values), value) in REQUIRED_PARAMETERS.into_iter().zip(self.parameter_values) {
            if !allowed_values.contains(&value?) {
                assignments.push(format!("{name}={}", value?));
            }
        }
        Some(assignments)
    }
}

fn create_parameter_request(system_id: u8, name: &str) -> MavMessage {
    MavMessage::PARAM_REQUEST_READ(PARAM_REQUEST_READ_DATA {
        target_system: system_id,
        target_component: AUTOPILOT_COMPONENT_ID,
        param_id: name.into(),
        param_index: -1,
    })
}
