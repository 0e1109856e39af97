use mavlink::MavHeader;
use sightline::autopilot::dialect::*;
use sightline::autopilot::{Companion, FailsafeAction, FailsafeConfig};
use sightline::geometry::{Point2, Pose};
use sightline::io::messages::create_header;
use sightline::time::Stamp;

use super::create_scan;
use super::sectors::decode_obstacles;

const MANUAL: u32 = 0;
const HOLD: u32 = 4;
const LOITER: u32 = 5;
const AUTO: u32 = 10;
const AUTOPILOT: MavHeader = MavHeader { system_id: 1, component_id: 1, sequence: 0 };
const OPEN_WATER: Option<f32> = Some(f32::INFINITY);
const UNKNOWN: Option<f32> = Some(f32::NAN);
const NO_SCAN: Option<f32> = None;

/// A companion with an autopilot that reports `mode` ten times a second, and obeys no command.
struct Boat {
    companion: Companion,
    now: Stamp,
    mode: u32,
    vehicle_type: MavType,
    base_mode: MavModeFlag,
    sent_messages: Vec<MavMessage>,
}

impl Boat {
    /// Returns after one second on open water.
    fn start(mode: u32, action: FailsafeAction) -> Self {
        let mut boat = Self {
            companion: Companion::new(1, FailsafeConfig { action, ..FailsafeConfig::default() }, true),
            now: Stamp::from_seconds(100.0),
            mode,
            vehicle_type: MavType::MAV_TYPE_SURFACE_BOAT,
            base_mode: MavModeFlag::MAV_MODE_FLAG_SAFETY_ARMED,
            sent_messages: Vec::new(),
        };
        assert!(boat.run(10, OPEN_WATER).is_empty());
        boat
    }

    /// Runs steps of 0.1 s with every beam at `range_m`, and returns the modes that were commanded.
    fn run(&mut self, step_count: usize, range_m: Option<f32>) -> Vec<u32> {
        self.sent_messages.clear();
        for _ in 0..step_count {
            self.now = self.now.add_seconds(0.1);
            if let Some(range_m) = range_m {
                assert!(self.send_scan(self.now, |_| range_m));
            }
            self.receive(MavMessage::HEARTBEAT(HEARTBEAT_DATA {
                custom_mode: self.mode,
                mavtype: self.vehicle_type,
                autopilot: MavAutopilot::MAV_AUTOPILOT_ARDUPILOTMEGA,
                base_mode: self.base_mode,
                ..Default::default()
            }));
        }
        self.list_commanded_modes()
    }

    /// Returns whether the scan was accepted.
    fn send_scan(&mut self, stamp: Stamp, get_range_m: impl Fn(f32) -> f32) -> bool {
        let mut scan = create_scan(get_range_m);
        scan.header = create_header(stamp, "camera_level");
        self.companion.handle_scan(scan, stamp, Pose::identity(), self.now).is_ok()
    }

    fn receive(&mut self, message: MavMessage) {
        self.companion.handle_message(AUTOPILOT, &message, self.now);
        self.sent_messages.extend(self.companion.update(self.now));
    }

    /// Returns the modes that were commanded in reply.
    fn acknowledge(&mut self, result: MavResult, [target_system, target_component]: [u8; 2]) -> Vec<u32> {
        self.sent_messages.clear();
        let command = MavCmd::MAV_CMD_DO_SET_MODE;
        let fields = COMMAND_ACK_DATA { command, result, target_system, target_component, ..Default::default() };
        self.receive(MavMessage::COMMAND_ACK(fields));
        self.list_commanded_modes()
    }

    fn list_commanded_modes(&self) -> Vec<u32> {
        let get_mode = |message: &MavMessage| match message {
            MavMessage::COMMAND_LONG(long) if long.command == MavCmd::MAV_CMD_DO_SET_MODE => Some(long.param2 as u32),
            _ => None,
        };
        self.sent_messages.iter().filter_map(get_mode).collect()
    }

    fn list_texts(&self) -> Vec<&str> {
        let texts = self.sent_messages.iter().filter_map(|message| match message {
            MavMessage::STATUSTEXT(status) => status.text.to_str().ok(),
            _ => None,
        });
        texts.collect()
    }

    fn find_last_sectors(&self) -> Option<&OBSTACLE_DISTANCE_DATA> {
        self.sent_messages.iter().rev().find_map(|message| match message {
            MavMessage::OBSTACLE_DISTANCE(sectors) => Some(sectors),
            _ => None,
        })
    }
}

#[test]
fn only_autonomous_modes_are_stopped_and_only_after_timeout() {
    for fault in [UNKNOWN, NO_SCAN] {
        for mode in 0..=17 {
            let mut boat = Boat::start(mode, FailsafeAction::Hold);
            assert!(boat.run(8, fault).is_empty());
            let is_autonomous = [6, 8, 9, 10, 11, 12, 15].contains(&mode);
            assert_eq!(boat.run(4, fault).first(), is_autonomous.then_some(&HOLD), "mode {mode}");
            assert_eq!(boat.list_texts().len(), 1);
        }
    }
}

#[test]
fn lost_command_is_repeated_and_recovery_resumes_nothing() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
    boat.run(12, UNKNOWN);
    assert_eq!(boat.run(2, UNKNOWN), [HOLD, HOLD]);
    boat.mode = HOLD;
    assert!(boat.run(250, UNKNOWN).is_empty());
    assert_eq!(boat.list_texts(), ["Sightline: camera is blind ahead"; 2]);
    boat.mode = AUTO;
    assert_eq!(boat.run(1, OPEN_WATER), [HOLD], "one good scan is not a recovery");
    boat.mode = HOLD;
    assert!(boat.run(15, OPEN_WATER).is_empty());
    assert_eq!(boat.list_texts(), ["Sightline: camera OK, select a mode to resume"]);
    boat.mode = AUTO;
    assert!(boat.run(50, OPEN_WATER).is_empty());
}

#[test]
fn flicker_stops_boat_only_if_mostly_unknown() {
    for (unknown_count, known_count, is_stopped) in [(4, 6, false), (6, 2, true)] {
        let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
        let run_period = |_| [boat.run(unknown_count, UNKNOWN), boat.run(known_count, OPEN_WATER)].concat();
        assert_eq!((0..20).flat_map(run_period).count() > 0, is_stopped);
    }
}

#[test]
fn return_in_blind_zone_is_not_blindness() {
    for (range_m, is_stopped) in [(1.5, false), (10.0, true)] {
        let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
        let run_step = |_| {
            assert!(boat.send_scan(boat.now.add_seconds(0.05), |bearing| if bearing > 25.0 {
                range_m
            } else {
                f32::NAN
            }));
            boat.run(1, NO_SCAN)
        };
        assert_eq!((0..20).flat_map(run_step).count() > 0, is_stopped);
    }
}

#[test]
fn repeated_and_stale_scans_are_rejected() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
    assert!(!boat.send_scan(boat.now, |_| f32::INFINITY));
    assert!(!boat.send_scan(boat.now.add_seconds(-2.0), |_| f32::INFINITY));
    assert!(boat.send_scan(boat.now.add_seconds(-0.5), |_| f32::INFINITY));
}

#[test]
fn manual_mode_that_crosses_command_is_restored() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
    boat.run(12, NO_SCAN);
    boat.mode = MANUAL;
    assert!(boat.run(1, NO_SCAN).is_empty());
    assert!(boat.acknowledge(MavResult::MAV_RESULT_ACCEPTED, [255, 190]).is_empty());
    assert_eq!(boat.acknowledge(MavResult::MAV_RESULT_ACCEPTED, [1, 196]), [MANUAL]);
    assert!(boat.run(5, NO_SCAN).is_empty());
    assert!(boat.acknowledge(MavResult::MAV_RESULT_ACCEPTED, [1, 196]).is_empty());
}

#[test]
fn refused_loiter_falls_back_to_hold_and_warn_commands_nothing() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Loiter);
    assert_eq!(boat.run(12, NO_SCAN)[0], LOITER);
    boat.acknowledge(MavResult::MAV_RESULT_FAILED, [1, 196]);
    assert_eq!(boat.run(1, NO_SCAN), [HOLD]);

    let mut boat = Boat::start(AUTO, FailsafeAction::Warn);
    assert!(boat.run(50, NO_SCAN).is_empty());
    assert_eq!(boat.list_texts(), ["Sightline: no scan from camera"]);
}

#[test]
fn copter_is_never_commanded() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
    boat.vehicle_type = MavType::MAV_TYPE_QUADROTOR;
    assert!(boat.run(50, NO_SCAN).is_empty());
}

#[test]
fn expired_scan_is_not_sent_but_disarmed_boat_can_arm() {
    let mut boat = Boat::start(MANUAL, FailsafeAction::Hold);
    boat.run(11, NO_SCAN);
    boat.run(10, NO_SCAN);
    assert!(boat.find_last_sectors().is_none());
    boat.base_mode = MavModeFlag::empty();
    boat.run(10, NO_SCAN);
    assert_eq!(boat.find_last_sectors().unwrap().distances, [u16::MAX; 72]);
}

#[test]
fn scan_is_moved_by_motion_since_its_stamp() {
    let mut boat = Boat::start(AUTO, FailsafeAction::Hold);
    let scan_stamp = boat.now.add_seconds(0.1);
    // Heading north at the origin, and then heading east, 2 m further east.
    for (stamp, east_m, yaw_deg) in [(scan_stamp, 0.0, 0.0_f32), (scan_stamp.add_seconds(0.5), 2.0, 90.0)] {
        let time_boot_ms = (stamp.0 / 1_000_000) as u32;
        let (q4, q1) = (yaw_deg.to_radians() / 2.0).sin_cos();
        let position = LOCAL_POSITION_NED_DATA { time_boot_ms, y: east_m, ..Default::default() };
        boat.receive(MavMessage::LOCAL_POSITION_NED(position));
        let attitude = ATTITUDE_QUATERNION_DATA { time_boot_ms, q1, q4, ..Default::default() };
        boat.receive(MavMessage::ATTITUDE_QUATERNION(attitude));
    }
    boat.now = scan_stamp.add_seconds(0.4);
    assert!(boat.send_scan(scan_stamp, |bearing| if bearing == 0.0 { 10.0 } else { f32::INFINITY }));
    boat.run(1, NO_SCAN);
    let obstacles = decode_obstacles(boat.find_last_sectors().unwrap());
    assert!((obstacles[0] - Point2::new(-2.0, 10.0)).norm() < 0.25, "{obstacles:?}");
}
