//! The boat as the physics of ArduPilot's SITL, by its JSON interface.
//!
//! SITL sends its servo outputs and blocks until the reply, which advances its clock. The two therefore run in lockstep,
//! and SITL's time since boot is the simulated time.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use serde_json::json;

use super::{BoatCommand, BoatSimulator, BoatState};
use crate::geometry::{Vector, swap_attitude_convention, swap_frd_and_flu, swap_ned_and_enu};

/// Four IMU samples for each iteration of Rover's 50 Hz loop.
pub const SITL_STEP_S: f64 = 0.005;
/// The first field of a packet with 16 and with 32 servo outputs.
const MAGIC_NUMBERS: [u16; 2] = [18458, 29569];
/// A packet consists of little-endian 16-bit words: the magic number, a rate, a 32-bit frame count, and the outputs.
const MAX_PACKET_BYTES: usize = 72;
const NEUTRAL_PWM_US: f64 = 1500.0;
const PWM_AMPLITUDE_US: f64 = 500.0;
/// Bounds the caller's delay in noticing a signal.
const RECEIVE_TIMEOUT: Duration = Duration::from_millis(100);
/// SITL repeats its packet each second while it waits. A repetition that comes sooner after our reply crossed that reply.
const MIN_RESEND_DELAY: Duration = Duration::from_millis(500);
/// SITL truncates each time step to microseconds, so a rounding error must never shorten one.
const TIMESTAMP_SCALE: f64 = 1.0 + 1e-8;

/// The UDP socket on which SITL's `--model JSON` expects its physics.
pub struct SitlBridge {
    socket: UdpSocket,
    /// The frame count of the packet that was answered last, and the time of that reply.
    last_reply: Option<([u16; 2], Instant)>,
}

impl SitlBridge {
    /// Listens on `address`.
    pub fn bind(address: SocketAddr) -> io::Result<Self> {
        let socket = UdpSocket::bind(address)?;
        socket.set_read_timeout(Some(RECEIVE_TIMEOUT))?;
        Ok(Self { socket, last_reply: None })
    }

    /// Waits briefly for servo outputs, and advances `boat` by one step if they are new. Returns whether it did.
    pub fn serve_request(&mut self, boat: &mut BoatSimulator) -> io::Result<bool> {
        let mut buffer = [0; MAX_PACKET_BYTES];
        let (byte_count, sender) = match self.socket.recv_from(&mut buffer) {
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => return Ok(false),
            result => result?,
        };
        let Some((frame_count, command)) = parse_packet(&buffer[..byte_count]) else { return Ok(false) };
        let previous_reply_time = self.last_reply.filter(|&(count, _)| count == frame_count).map(|(_, time)| time);
        match previous_reply_time {
            Some(time) if time.elapsed() < MIN_RESEND_DELAY => return Ok(false),
            Some(_) => {}
            None => boat.apply_command(command, SITL_STEP_S),
        }
        self.socket.send_to(format_state(&boat.get_state()).as_bytes(), sender)?;
        self.last_reply = Some((frame_count, Instant::now()));
        Ok(previous_reply_time.is_none())
    }
}

/// Returns the frame count and the command. Outputs 1 and 3 drive the left and the right thruster.
fn parse_packet(packet: &[u8]) -> Option<([u16; 2], BoatCommand)> {
    let words: Vec<u16> = packet.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
    let [magic, _rate_hz, count_low, count_high, left_us, _, right_us, ..] = words[..] else { return None };
    let [left, right] = [left_us, right_us].map(convert_pwm_to_thrust);
    let command = BoatCommand::Actuators { throttle: (left + right) / 2.0, steering: (left - right) / 2.0 };
    MAGIC_NUMBERS.contains(&magic).then_some(([count_low, count_high], command))
}

/// An output that is disabled has no pulses.
fn convert_pwm_to_thrust(pwm_us: u16) -> f64 {
    if pwm_us == 0 { 0.0 } else { (f64::from(pwm_us) - NEUTRAL_PWM_US) / PWM_AMPLITUDE_US }
}

/// The world's x axis points east.
fn format_state(state: &BoatState) -> String {
    let convert_to_array = <[f64; 3]>::from;
    let convert_world_vector = |vector: Vector| convert_to_array(swap_ned_and_enu(vector));
    let convert_body_vector = |vector: Vector| convert_to_array(swap_frd_and_flu(vector));
    let [x, y, z, w] = swap_attitude_convention(state.world_from_base.rotation).coords.into();
    let reply = json!({
        "timestamp": state.stamp.to_seconds() * TIMESTAMP_SCALE,
        "imu": {
            "gyro": convert_body_vector(state.angular_velocity_rad_s),
            "accel_body": convert_body_vector(state.specific_force_m_s2),
        },
        "position": convert_world_vector(state.world_from_base.translation.vector),
        "quaternion": [w, x, y, z],
        "velocity": convert_world_vector(state.velocity_m_s),
    });
    // SITL parses only a line that is between two line breaks.
    format!("\n{reply}\n")
}
