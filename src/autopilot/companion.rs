//! The state of the companion computer's conversation with one autopilot.

use mavlink::MavHeader;
use thiserror::Error;

use super::AUTOPILOT_COMPONENT_ID;
use super::dialect::{HEARTBEAT_DATA, MavAutopilot, MavMessage, MavModeFlag, MavState, MavType};
use super::failsafe::{Failsafe, FailsafeAction, FailsafeConfig};
use super::rover_mode::RoverMode;
use super::sectors::{create_obstacle_distance, create_unknown_sectors};
use super::setup::AutopilotSetup;
use super::telemetry::{Telemetry, VehicleState};
use super::timer::Timer;
use super::visibility::{Blindness, VisibilityMonitor};
use crate::geometry::{PlanarPose, Pose, convert_to_planar_pose};
use crate::io::messages::types::{LaserScan, Time};
use crate::pipeline::{Severity, Status};
use crate::time::{MAX_CLOCK_DIFFERENCE_S, Stamp};

const HEARTBEAT_INTERVAL_S: f64 = 1.0;
/// Three periods of an autopilot's default heartbeat.
const CONNECTION_TIMEOUT_S: f64 = 3.0;
/// Passes every scan of a 10 Hz camera, and keeps a faster one within a third of a 57600 baud link.
const MIN_SEND_INTERVAL_S: f64 = 0.09;
/// ArduPilot declares the sensor unhealthy after 0.5 s, so the scan of a slow camera is repeated.
const MAX_SEND_INTERVAL_S: f64 = 0.3;
/// The attitude is reported as missing after this time.
const ATTITUDE_TIMEOUT_S: f64 = 1.0;

/// The reason for which a scan is not used.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum ScanError {
    #[error("its angles are not finite, or its range_max is not positive and finite")]
    InvalidGeometry,
    #[error("its stamp is that of the previous scan")]
    Repeated,
    #[error("it is {0:.1} s old, which exceeds failsafe.timeout_s")]
    Stale(f64),
}

struct StampedScan {
    scan: LaserScan,
    stamp: Stamp,
    base_from_scan: Pose,
    is_sent: bool,
}

/// Turns scans and the autopilot's messages into the boat's state and into messages to the autopilot.
pub struct Companion {
    /// May change between calls.
    pub failsafe_config: FailsafeConfig,
    system_id: u8,
    heartbeat: Option<HEARTBEAT_DATA>,
    /// Describes the latest autopilot that is not ours, to explain why there is no connection.
    ignored_autopilot: Option<String>,
    scan: Option<StampedScan>,
    previous_scan_header_stamp: Option<Time>,
    blindness: Option<Blindness>,
    is_shutting_down: bool,
    setup: AutopilotSetup,
    telemetry: Telemetry,
    visibility: VisibilityMonitor,
    failsafe: Failsafe,
    connection_timer: Timer,
    attitude_timer: Timer,
    heartbeat_timer: Timer,
    obstacle_timer: Timer,
}

impl Companion {
    /// `is_clock_shared` states that the autopilot's time since boot is our time, as in a simulation in lockstep.
    pub fn new(system_id: u8, failsafe_config: FailsafeConfig, is_clock_shared: bool) -> Self {
        Self {
            failsafe_config,
            system_id,
            heartbeat: None,
            ignored_autopilot: None,
            scan: None,
            previous_scan_header_stamp: None,
            blindness: None,
            is_shutting_down: false,
            setup: AutopilotSetup::default(),
            telemetry: Telemetry::new(is_clock_shared),
            visibility: VisibilityMonitor::default(),
            failsafe: Failsafe::new(system_id),
            connection_timer: Timer::default(),
            attitude_timer: Timer::default(),
            heartbeat_timer: Timer::default(),
            obstacle_timer: Timer::default(),
        }
    }

    /// Handles a message that was received at `now`, and returns the boat's state if the message updates it.
    pub fn handle_message(&mut self, header: MavHeader, message: &MavMessage, now: Stamp) -> Option<VehicleState> {
        if header.component_id != AUTOPILOT_COMPONENT_ID {
            return None;
        }
        if let MavMessage::HEARTBEAT(heartbeat) = message {
            self.handle_heartbeat(header.system_id, heartbeat, now);
        }
        if header.system_id != u32::from(self.system_id) || self.heartbeat.is_none() {
            return None;
        }
        self.setup.handle_message(message);
        match message {
            MavMessage::ATTITUDE_QUATERNION(attitude) => {
                return self.telemetry.update_attitude(attitude, now).inspect(|_| self.attitude_timer.restart(now));
            }
            MavMessage::LOCAL_POSITION_NED(position) => self.telemetry.update_position(position),
            MavMessage::COMMAND_ACK(acknowledgement) => self.failsafe.handle_acknowledgement(acknowledgement),
            _ => {}
        }
        None
    }

    /// Handles a scan whose header's stamp is `stamp` on the clock of `now`. A rejected scan counts as no scan.
    pub fn handle_scan(
        &mut self,
        scan: LaserScan,
        stamp: Stamp,
        base_from_scan: Pose,
        now: Stamp,
    ) -> Result<(), ScanError> {
        if !(scan.angle_min + scan.angle_increment + scan.range_max).is_finite() || scan.range_max <= 0.0 {
            return Err(ScanError::InvalidGeometry);
        }
        // A camera that does not stamp its images gives zero every time.
        let previous_stamp = self.previous_scan_header_stamp.replace(scan.header.stamp.clone());
        if previous_stamp.is_some_and(|previous| previous == scan.header.stamp && previous != Default::default()) {
            return Err(ScanError::Repeated);
        }
        let age_s = now.seconds_since(stamp);
        if (self.failsafe_config.timeout_s..MAX_CLOCK_DIFFERENCE_S).contains(&age_s) {
            return Err(ScanError::Stale(age_s));
        }
        self.visibility.add_scan(&scan, &convert_to_planar_pose(&base_from_scan), now);
        self.scan = Some(StampedScan { scan, stamp, base_from_scan, is_sent: false });
        Ok(())
    }

    /// Stops an autonomous boat from the next [`Self::update`] on, because no more obstacles will be sent.
    pub fn begin_shutdown(&mut self) {
        self.is_shutting_down = true;
        if let Some(heartbeat) = &self.heartbeat {
            self.failsafe.handle_heartbeat(RoverMode::from_heartbeat(heartbeat));
        }
    }

    /// Returns the messages that are due. Call this after handling all that has been received.
    pub fn update(&mut self, now: Stamp) -> Vec<MavMessage> {
        let blindness = self.visibility.update(now, self.failsafe_config.timeout_s);
        self.blindness = if self.is_shutting_down { Some(Blindness::Shutdown) } else { blindness };
        if self.heartbeat.is_some() && self.connection_timer.is_due(now, CONNECTION_TIMEOUT_S) {
            self.heartbeat = None;
            self.setup = AutopilotSetup::default();
            self.failsafe = Failsafe::new(self.system_id);
        }
        let mut messages = Vec::from_iter(self.heartbeat_timer.poll(now, HEARTBEAT_INTERVAL_S).then(create_heartbeat));
        if self.heartbeat.is_some() {
            messages.extend(self.failsafe.update(self.blindness, self.failsafe_config.action, now));
            messages.extend(self.setup.update(self.system_id, now));
            messages.extend(self.create_obstacle_message(now));
        }
        messages
    }

    /// Describes the autopilot, its parameters, its estimates and the camera.
    pub fn list_statuses(&self, now: Stamp) -> [Status; 4] {
        let autopilot = match (&self.heartbeat, &self.ignored_autopilot) {
            (Some(heartbeat), _) => (Severity::Ok, format!("in {}", RoverMode::from_heartbeat(heartbeat))),
            (None, Some(ignored)) => (Severity::Error, format!("no heartbeat from a boat; ignoring {ignored}")),
            (None, None) => (Severity::Error, format!("no heartbeat from system {}", self.system_id)),
        };
        let avoidance = match self.setup.list_wrong_parameters() {
            None => (Severity::Ok, "not yet read".into()),
            Some(wrong) if wrong.is_empty() => (Severity::Ok, "enabled".into()),
            Some(wrong) => (Severity::Warning, format!("disabled by {}; load ardupilot.parm", wrong.join(" and "))),
        };
        let state = self.telemetry.get_latest_state().filter(|_| !self.attitude_timer.is_due(now, ATTITUDE_TIMEOUT_S));
        let telemetry = match state.map(|state| state.translation) {
            Some(Some(_)) => (Severity::Ok, "attitude and position".into()),
            Some(None) => (Severity::Warning, "attitude, but no position, so no odom".into()),
            None => (Severity::Warning, "no attitude".into()),
        };
        let camera = match (self.blindness, &self.scan) {
            (Some(blindness), _) => (Severity::Error, blindness.get_description().into()),
            (None, None) => (Severity::Warning, "waiting for the first scan".into()),
            (None, Some(_)) => (Severity::Ok, "usable".into()),
        };
        [("autopilot", autopilot), ("avoidance", avoidance), ("telemetry", telemetry), ("camera", camera)]
            .map(|(key, (severity, text)): (_, (_, String))| Status::new(key, severity, text))
    }

    /// Mode numbers differ between firmwares: Rover's HOLD is Copter's GUIDED. So any other vehicle is ignored.
    fn handle_heartbeat(&mut self, system_id: u32, heartbeat: &HEARTBEAT_DATA, now: Stamp) {
        let is_rover = heartbeat.autopilot == MavAutopilot::MAV_AUTOPILOT_ARDUPILOTMEGA
            && matches!(heartbeat.mavtype, MavType::MAV_TYPE_SURFACE_BOAT | MavType::MAV_TYPE_GROUND_ROVER);
        if system_id != u32::from(self.system_id) {
            self.ignored_autopilot = Some(format!("system {system_id}, as system_id is {}", self.system_id));
        } else if !is_rover {
            self.ignored_autopilot = Some(format!("a {:?} of {:?}", heartbeat.mavtype, heartbeat.autopilot));
        } else {
            self.heartbeat = Some(heartbeat.clone());
            self.connection_timer.restart(now);
            self.failsafe.handle_heartbeat(RoverMode::from_heartbeat(heartbeat));
        }
    }

    fn create_obstacle_message(&mut self, now: Stamp) -> Option<MavMessage> {
        let has_recent_scan = self.visibility.has_recent_scan(now, self.failsafe_config.timeout_s);
        let is_new = has_recent_scan && self.scan.as_ref().is_some_and(|scan| !scan.is_sent);
        if !self.obstacle_timer.poll(now, if is_new { MIN_SEND_INTERVAL_S } else { MAX_SEND_INTERVAL_S }) {
            return None;
        }
        let is_armed = self.heartbeat.as_ref()?.base_mode.contains(MavModeFlag::MAV_MODE_FLAG_SAFETY_ARMED);
        let mut sectors = match self.scan.as_mut().filter(|_| has_recent_scan) {
            Some(scan) => {
                scan.is_sent = true;
                create_obstacle_distance(&scan.scan, &scan.compute_current_pose(&self.telemetry))
            }
            // Without data, ArduPilot refuses to arm, even in MANUAL, and its watchdog script stops the boat.
            None if !is_armed || self.failsafe_config.action == FailsafeAction::Warn => create_unknown_sectors(),
            None => return None,
        };
        sectors.time_usec = now.0.max(0) as u64 / 1000;
        Some(MavMessage::OBSTACLE_DISTANCE(sectors))
    }
}

impl StampedScan {
    /// The pose of the scan relative to where the boat is now, because ArduPilot ignores the message's time.
    fn compute_current_pose(&self, telemetry: &Telemetry) -> PlanarPose {
        let [world_from_past_base, world_from_base] = telemetry.get_poses_since(self.stamp).unwrap_or_default();
        let world_from_scan = convert_to_planar_pose(&(world_from_past_base * self.base_from_scan));
        convert_to_planar_pose(&world_from_base).inverse() * world_from_scan
    }
}

fn create_heartbeat() -> MavMessage {
    MavMessage::HEARTBEAT(HEARTBEAT_DATA {
        mavtype: MavType::MAV_TYPE_ONBOARD_CONTROLLER,
        autopilot: MavAutopilot::MAV_AUTOPILOT_INVALID,
        base_mode: MavModeFlag::empty(),
        system_status: MavState::MAV_STATE_ACTIVE,
        ..Default::default()
    })
}
