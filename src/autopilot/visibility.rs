//! Decides from the scans whether the camera observes the water ahead of the boat.

use super::sectors::{Beam, list_beams};
use super::timer::Timer;
use crate::geometry::PlanarPose;
use crate::io::messages::types::LaserScan;
use crate::time::Stamp;

/// The half angle around the bow that counts as ahead. It holds a 2 m wide boat's track from 3 m on.
const AHEAD_HALF_ANGLE_DEG: f64 = 20.0;
/// Unconfirmed objects, foam and glitter make some beams unknown in normal operation.
const MIN_KNOWN_FRACTION: f64 = 0.5;
/// The time for which the first scan is awaited, so that restarting this node alone does not end a mission.
const STARTUP_TIMEOUT_S: f64 = 3.0;

/// The reason for which the boat must not steer itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Blindness {
    NoScan,
    UnknownAhead,
    Shutdown,
}

impl Blindness {
    /// Short enough to share the 50 characters of a `STATUSTEXT`.
    pub fn get_description(self) -> &'static str {
        match self {
            Self::NoScan => "no scan from camera",
            Self::UnknownAhead => "camera is blind ahead",
            Self::Shutdown => "shutting down",
        }
    }
}

/// Integrates the time without a view, so that a flickering camera is blind too, and recovery needs a steady view.
#[derive(Default)]
pub struct VisibilityMonitor {
    start_time: Option<Stamp>,
    update_time: Option<Stamp>,
    scan_timer: Timer,
    /// Of the latest scan. `None` before the first.
    is_known_ahead: Option<bool>,
    has_had_view: bool,
    /// Rises to the timeout while the view is unknown, and falls to zero at the same rate while it is known.
    blind_time_s: f64,
    blindness: Option<Blindness>,
}

impl VisibilityMonitor {
    pub fn add_scan(&mut self, scan: &LaserScan, base_from_scan: &PlanarPose, now: Stamp) {
        let is_known_ahead = is_known_ahead(scan, base_from_scan);
        if is_known_ahead && !self.has_had_view {
            self.has_had_view = true;
            self.blind_time_s = 0.0;
        }
        self.is_known_ahead = Some(is_known_ahead);
        self.scan_timer.restart(now);
    }

    pub fn has_recent_scan(&self, now: Stamp, timeout_s: f64) -> bool {
        !self.scan_timer.is_due(now, timeout_s)
    }

    /// Returns the current state.
    pub fn update(&mut self, now: Stamp, timeout_s: f64) -> Option<Blindness> {
        let step_s = self.update_time.replace(now).map_or(0.0, |previous| now.seconds_since(previous).max(0.0));
        let is_starting = now.seconds_since(*self.start_time.get_or_insert(now)).abs() < STARTUP_TIMEOUT_S;
        match self.is_known_ahead {
            None if is_starting => {}
            _ if !self.has_recent_scan(now, timeout_s) => {
                self.blind_time_s = timeout_s;
                self.blindness = Some(Blindness::NoScan);
            }
            Some(true) => {
                self.blind_time_s = (self.blind_time_s - step_s).clamp(0.0, timeout_s);
                self.blindness = self.blindness.filter(|_| self.blind_time_s > 0.0);
            }
            _ => {
                self.blind_time_s = (self.blind_time_s + step_s).min(timeout_s);
                if self.blind_time_s >= timeout_s {
                    self.blindness = Some(Blindness::UnknownAhead);
                }
            }
        }
        self.blindness
    }
}

/// False for a camera that does not look ahead at all.
fn is_known_ahead(scan: &LaserScan, base_from_scan: &PlanarPose) -> bool {
    // A return in the blind zone lowers `range_min` to itself, so the scan cannot call any beam free. That camera sees.
    if scan.ranges.iter().any(|&range_m| range_m > 0.0 && range_m <= scan.range_min) {
        return true;
    }
    let min_cosine = AHEAD_HALF_ANGLE_DEG.to_radians().cos();
    let beams_ahead = list_beams(scan, base_from_scan).filter(|(direction, _)| direction.x >= min_cosine);
    let (unknown, known): (Vec<Beam>, Vec<Beam>) =
        beams_ahead.map(|(_, beam)| beam).partition(|&beam| beam == Beam::Unknown);
    !known.is_empty() && known.len() as f64 >= MIN_KNOWN_FRACTION * (known.len() + unknown.len()) as f64
}
