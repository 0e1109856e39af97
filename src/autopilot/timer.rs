//! A rate limit on an injected clock.

use crate::time::Stamp;

/// Is due at first, and then once an interval has elapsed since its last restart.
#[derive(Default)]
pub struct Timer(Option<Stamp>);

impl Timer {
    /// Whether `interval_s` has elapsed. A clock that was reset counts as elapsed time.
    pub fn is_due(&self, now: Stamp, interval_s: f64) -> bool {
        self.0.is_none_or(|start| now.seconds_since(start).abs() >= interval_s)
    }

    pub fn restart(&mut self, now: Stamp) {
        self.0 = Some(now);
    }

    /// Returns whether the timer is due, and restarts it if so.
    pub fn poll(&mut self, now: Stamp, interval_s: f64) -> bool {
        let is_due = self.is_due(now, interval_s);
        if is_due {
            self.restart(now);
        }
        is_due
    }
}
