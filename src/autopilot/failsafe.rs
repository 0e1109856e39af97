//! Stops an autonomous boat whose camera is blind, and tells the operator. ArduPilot itself treats unknown as free.
//!
//! A mode is commanded only in reply to a heartbeat that shows an autonomous mode. A lost command is thereby repeated,
//! an autonomous mode that is entered while blind is left again, and a manual mode is never the cause of a command.

use serde::{Deserialize, Serialize};

use super::dialect::{COMMAND_ACK_DATA, MavCmd, MavMessage, MavModeFlag, MavResult, MavSeverity, STATUSTEXT_DATA};
use super::rover_mode::{Control, RoverMode};
use super::timer::Timer;
use super::visibility::Blindness;
use super::{COMPANION_COMPONENT_ID, create_command};
use crate::config::{ConfigError, ensure_within};
use crate::time::Stamp;

/// Texts are not acknowledged, and a ground station may connect late, so the warning is repeated.
const REMINDER_INTERVAL_S: f64 = 10.0;
/// Limits the texts about a command that is being repeated.
const STOP_TEXT_INTERVAL_S: f64 = 2.0;

/// What a blind boat does in an autonomous mode.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailsafeAction {
    /// Stops the motors.
    Hold,
    /// Keeps its position against wind and current.
    Loiter,
    /// Drives on, and only warns the operator.
    Warn,
}

/// `docs/mavlink_node.md` explains each key.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct FailsafeConfig {
    pub action: FailsafeAction,
    pub timeout_s: f64,
}

impl Default for FailsafeConfig {
    fn default() -> Self {
        Self { action: FailsafeAction::Hold, timeout_s: 1.0 }
    }
}

impl FailsafeConfig {
    /// Checks that every value is in range.
    pub fn validate(&self) -> Result<(), ConfigError> {
        ensure_within("failsafe.timeout_s", self.timeout_s, 0.2..=10.0)
    }
}

#[derive(Default)]
pub struct Failsafe {
    system_id: u8,
    /// The mode of the latest heartbeat, until a command has answered it.
    unanswered_mode: Option<RoverMode>,
    is_awaiting_acknowledgement: bool,
    /// A manual mode that the autopilot reported between our command and its acknowledgement.
    overridden_mode: Option<RoverMode>,
    /// ArduPilot refuses LOITER without a position estimate.
    was_refused: bool,
    reported_blindness: Option<Blindness>,
    has_stopped_boat: bool,
    reminder_timer: Timer,
    stop_text_timer: Timer,
    outbox: Vec<MavMessage>,
}

impl Failsafe {
    pub fn new(system_id: u8) -> Self {
        Self { system_id, ..Self::default() }
    }

    pub fn handle_heartbeat(&mut self, mode: RoverMode) {
        self.unanswered_mode = Some(mode);
        let is_manual = mode.control == Control::Manual;
        self.overridden_mode = (self.is_awaiting_acknowledgement && is_manual).then_some(mode);
    }

    /// If the operator chose a manual mode while our command was in transit, the command has replaced it. It is restored.
    pub fn handle_acknowledgement(&mut self, acknowledgement: &COMMAND_ACK_DATA) {
        let is_ours = acknowledgement.command == MavCmd::MAV_CMD_DO_SET_MODE
            && (acknowledgement.target_system, acknowledgement.target_component)
                == (self.system_id, COMPANION_COMPONENT_ID);
        if !is_ours || !std::mem::take(&mut self.is_awaiting_acknowledgement) {
            return;
        }
        self.was_refused = acknowledgement.result != MavResult::MAV_RESULT_ACCEPTED;
        if let Some(mode) = self.overridden_mode.take().filter(|_| !self.was_refused) {
            self.send_mode(mode);
        }
    }

    /// Returns the messages to send. Call this after all received messages were handled, so that the mode is current.
    pub fn update(&mut self, blindness: Option<Blindness>, action: FailsafeAction, now: Stamp) -> Vec<MavMessage> {
        let is_autonomous = self.unanswered_mode.take().is_some_and(|mode| mode.control == Control::Autonomous);
        if blindness != self.reported_blindness {
            self.reminder_timer = Timer::default();
        }
        match (blindness, self.select_stop_mode(action).filter(|_| is_autonomous)) {
            (Some(blindness), Some(mode)) => self.stop_boat(blindness, mode, now),
            (Some(blindness), None) if self.reminder_timer.poll(now, REMINDER_INTERVAL_S) => {
                self.send_text(MavSeverity::MAV_SEVERITY_WARNING, blindness.get_description());
            }
            (None, _) if self.reported_blindness.is_some() => self.report_recovery(),
            _ => {}
        }
        self.reported_blindness = blindness;
        std::mem::take(&mut self.outbox)
    }

    fn select_stop_mode(&self, action: FailsafeAction) -> Option<RoverMode> {
        match action {
            FailsafeAction::Loiter if !self.was_refused => Some(RoverMode::LOITER),
            FailsafeAction::Loiter | FailsafeAction::Hold => Some(RoverMode::HOLD),
            FailsafeAction::Warn => None,
        }
    }

    fn stop_boat(&mut self, blindness: Blindness, mode: RoverMode, now: Stamp) {
        self.send_mode(mode);
        self.is_awaiting_acknowledgement = true;
        self.has_stopped_boat = true;
        self.reminder_timer.restart(now);
        if self.stop_text_timer.poll(now, STOP_TEXT_INTERVAL_S) {
            self.send_text(MavSeverity::MAV_SEVERITY_CRITICAL, &format!("{}, set {mode}", blindness.get_description()));
        }
    }

    /// The boat stays stopped: only the operator knows whether it is safe for it to move again.
    fn report_recovery(&mut self) {
        let text = if self.has_stopped_boat { "camera OK, select a mode to resume" } else { "camera OK" };
        self.send_text(MavSeverity::MAV_SEVERITY_NOTICE, text);
        self.has_stopped_boat = false;
        self.stop_text_timer = Timer::default();
    }

    fn send_mode(&mut self, mode: RoverMode) {
        let parameters = [MavModeFlag::MAV_MODE_FLAG_CUSTOM_MODE_ENABLED.bits().into(), mode.number as f32];
        self.outbox.push(create_command(self.system_id, MavCmd::MAV_CMD_DO_SET_MODE, parameters));
    }

    fn send_text(&mut self, severity: MavSeverity, text: &str) {
        let text = format!("Sightline: {text}").as_str().into();
        self.outbox.push(MavMessage::STATUSTEXT(STATUSTEXT_DATA { severity, text, ..Default::default() }));
    }
}
