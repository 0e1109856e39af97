//! Maps the autopilot's time since boot to our clock.
//!
//! A message is received after it was stamped, never before. The smallest recent difference between the two clocks is
//! therefore their offset plus the link's minimum latency, and is free of the link's jitter.

use crate::time::Stamp;

/// The offset may grow at this rate, which covers two crystals of 100 ppm that drift apart.
const MAX_DRIFT: f64 = 2e-4;
/// If every message is this late for [`RESYNC_DELAY_S`], the autopilot's clock has paused, as a simulator's can.
const MAX_LATENCY_S: f64 = 0.1;
const RESYNC_DELAY_S: f64 = 2.0;

#[derive(Clone, Copy)]
struct Estimate {
    /// Our time at the autopilot's boot.
    boot_epoch: Stamp,
    /// The boot time of the latest message.
    boot_time: Stamp,
    /// When a message last arrived within [`MAX_LATENCY_S`].
    punctual_time: Stamp,
}

/// The estimated offset between the two clocks.
#[derive(Default)]
pub struct BootClock(Option<Estimate>);

impl BootClock {
    /// Updates the offset with a message that was stamped `boot_time`, and returns that stamp on our clock.
    pub fn convert_stamp(&mut self, boot_time: Stamp, receive_time: Stamp) -> Stamp {
        let measured_epoch = Stamp(receive_time.0 - boot_time.0);
        let mut estimate = Estimate { boot_epoch: measured_epoch, boot_time, punctual_time: receive_time };
        if let Some(previous) = self.0.filter(|previous| !boot_time.has_jumped_back_from(previous.boot_time)) {
            let drift_s = MAX_DRIFT * boot_time.seconds_since(previous.boot_time).max(0.0);
            let boot_epoch = previous.boot_epoch.add_seconds(drift_s).min(measured_epoch);
            if measured_epoch.seconds_since(boot_epoch) <= MAX_LATENCY_S {
                estimate.boot_epoch = boot_epoch;
            } else if receive_time.seconds_since(previous.punctual_time) < RESYNC_DELAY_S {
                estimate = Estimate { boot_epoch, boot_time, ..previous };
            }
        }
        self.0 = Some(estimate);
        Stamp(estimate.boot_epoch.0 + boot_time.0)
    }
}
