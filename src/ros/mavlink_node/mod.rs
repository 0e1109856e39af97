//! `mavlink_node`. It has one thread that never blocks for long, so that a stop is never late.

mod clock;
mod config;
mod inputs;
mod outputs;

use std::time::{Duration, Instant};

use anyhow::Result;

use self::clock::SteadyClock;
use self::config::MavlinkNodeConfig;
use self::inputs::ScanInputs;
use self::outputs::{create_publishers, publish_state};
use super::diagnostics::{DiagnosticsPublisher, DiagnosticsRecorder};
use super::node::Node;
use super::parameters::Parameters;
use super::publisher::Publishers;
use crate::autopilot::dialect::MavMessage;
use crate::autopilot::{Companion, Link};
use crate::config::Config;
use crate::io::messages::convert_to_stamp;
use crate::io::messages::types::LaserScan;
use crate::pipeline::Severity;
use crate::time::Stamp;

/// The thread waits on the link, so that attitudes are stamped and published at once. This bounds a scan's delay.
const LINK_TIMEOUT: Duration = Duration::from_millis(5);
/// Covers two heartbeats, so that a lost stop command is repeated, and ends within the node's shutdown grace period.
const SHUTDOWN_DURATION: Duration = Duration::from_millis(500);
/// Keeps a persistent fault from being formatted in every iteration.
const STATUS_INTERVAL: Duration = Duration::from_millis(200);

struct MavlinkNode {
    link: Link,
    companion: Companion,
    clock: SteadyClock,
    inputs: ScanInputs,
    publishers: Publishers,
    recorder: DiagnosticsRecorder,
    status_time: Instant,
}

/// Sends scans to an ArduPilot autopilot, publishes its estimates, and stops it while the camera is blind.
pub fn run_mavlink_node(node: &mut Node) -> Result<()> {
    let parameters = Parameters::<MavlinkNodeConfig>::declare(node, |old, new| {
        Ok(old.ensure_writable(new, MavlinkNodeConfig::is_writable)?)
    })?;
    let config = parameters.get_config();
    let system_id = config.system_id.try_into()?;
    let mut diagnostics = DiagnosticsPublisher::create(node)?;
    let mut state = MavlinkNode {
        link: Link::open(config.endpoint.parse()?, system_id),
        companion: Companion::new(system_id, config.failsafe, config.use_sim_time),
        clock: SteadyClock::start(node, config.use_sim_time)?,
        inputs: ScanInputs::create(node)?,
        publishers: create_publishers(node, &config)?,
        recorder: diagnostics.recorder.clone(),
        status_time: Instant::now(),
    };
    let mut spin = || {
        while node.is_running() {
            state.spin_once(node, &parameters.get_config())?;
            diagnostics.publish_if_due(node, || "no usable scans".into())?;
        }
        Ok(())
    };
    let result = spin();
    state.stop_boat(node).and(result)
}

impl MavlinkNode {
    fn spin_once(&mut self, node: &mut Node, config: &MavlinkNodeConfig) -> Result<()> {
        self.companion.failsafe_config = config.failsafe;
        if let Some(scan) = self.inputs.receive_scan(node)? {
            let now = self.clock.read_time(node)?;
            self.handle_scan(scan, now, config);
            self.send_messages(now);
        }
        let messages = self.link.receive_messages(LINK_TIMEOUT);
        let now = self.clock.read_time(node)?;
        let states: Vec<_> = messages
            .iter()
            .filter_map(|(header, message)| self.companion.handle_message(*header, message, now))
            .collect();
        self.send_messages(now);
        for state in states {
            publish_state(&mut self.publishers, &state, self.clock.convert_to_ros_time(state.stamp), config)?;
        }
        if self.status_time.elapsed() >= STATUS_INTERVAL {
            self.record_statuses(now, config);
        }
        Ok(())
    }

    fn handle_scan(&mut self, scan: LaserScan, now: Stamp, config: &MavlinkNodeConfig) {
        let start_time = Instant::now();
        let mounting = self.inputs.find_mounting(&config.base_frame, &scan.header);
        let source = match &mounting {
            Ok(_) => "from tf".into(),
            Err(error) => format!("taken as forward from the origin, as {error}"),
        };
        self.recorder.set_status("mounting", Severity::Ok, source);
        let stamp = self.clock.convert_from_ros_time(convert_to_stamp(&scan.header.stamp));
        match self.companion.handle_scan(scan, stamp, mounting.unwrap_or_default(), now) {
            Ok(()) => self.recorder.count_frame(start_time.elapsed()),
            Err(error) => self.recorder.reject_message("a scan", error),
        }
    }

    /// Texts to the operator are logged too.
    fn send_messages(&mut self, now: Stamp) {
        for message in self.companion.update(now) {
            self.link.send_message(&message);
            if let MavMessage::STATUSTEXT(status) = &message {
                self.recorder.logger.log_info(status.text.to_str().unwrap_or_default());
            }
        }
    }

    fn record_statuses(&mut self, now: Stamp, config: &MavlinkNodeConfig) {
        self.status_time = Instant::now();
        match self.link.get_error() {
            Some(error) => {
                self.recorder.set_status("link", Severity::Error, format!("cannot use {}: {error}", config.endpoint))
            }
            None => self.recorder.set_status("link", Severity::Ok, "open"),
        }
        self.recorder.set_statuses(self.companion.list_statuses(now));
    }

    /// Stops an autonomous boat before the process exits.
    fn stop_boat(&mut self, node: &Node) -> Result<()> {
        self.companion.begin_shutdown();
        let start_time = Instant::now();
        while start_time.elapsed() < SHUTDOWN_DURATION {
            let messages = self.link.receive_messages(LINK_TIMEOUT);
            let now = self.clock.read_time(node)?;
            for (header, message) in &messages {
                self.companion.handle_message(*header, message, now);
            }
            self.send_messages(now);
        }
        Ok(())
    }
}
