//! The clock of timeouts, and its relation to the ROS time.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::ros::node::Node;
use crate::time::{Clock, Stamp};

/// Two clocks that are read further apart than this, because the thread was preempted, do not give their offset.
const MAX_READ_DURATION: Duration = Duration::from_micros(100);

/// The monotonic clock, so that setting the system time triggers no timeout; or the simulated time.
pub struct SteadyClock {
    /// `None` with `use_sim_time`.
    start_time: Option<Instant>,
    /// The ROS time at `start_time`.
    ros_epoch: Stamp,
}

impl SteadyClock {
    pub fn start(node: &Node, use_sim_time: bool) -> Result<Self> {
        Ok(match use_sim_time {
            true => Self { start_time: None, ros_epoch: Stamp(0) },
            false => Self { start_time: Some(Instant::now()), ros_epoch: node.get_time()? },
        })
    }

    /// Returns the current time, and updates its offset from the ROS time.
    pub fn read_time(&mut self, node: &Node) -> Result<Stamp> {
        let Some(start_time) = self.start_time else { return node.get_time() };
        let read_start_time = Instant::now();
        let (now, ros_time) = (start_time.get_time(), node.get_time()?);
        if read_start_time.elapsed() < MAX_READ_DURATION {
            self.ros_epoch = Stamp(ros_time.0 - now.0);
        }
        Ok(now)
    }

    pub fn convert_to_ros_time(&self, time: Stamp) -> Stamp {
        Stamp(time.0 + self.ros_epoch.0)
    }

    pub fn convert_from_ros_time(&self, ros_time: Stamp) -> Stamp {
        Stamp(ros_time.0 - self.ros_epoch.0)
    }
}
