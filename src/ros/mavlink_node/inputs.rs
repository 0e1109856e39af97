//! The scan, and the tf that mounts it on the boat.

use std::time::Duration;

use anyhow::Result;
use r2r::QosProfile;

use crate::geometry::{Pose, TransformError};
use crate::io::messages::types::{Header, LaserScan, TFMessage};
use crate::io::messages::{Message, SensorMessage, convert_to_stamp};
use crate::pipeline::SensorBuffer;
use crate::ros::node::Node;
use crate::ros::sensor_topics::SENSOR_HISTORY_DEPTH;
use crate::ros::subscription::{MessageStream, Subscription, subscribe, take_next};

pub struct ScanInputs {
    scans: Subscription<LaserScan>,
    tf: MessageStream<TFMessage>,
    tf_static: MessageStream<TFMessage>,
    buffer: SensorBuffer,
}

impl ScanInputs {
    pub fn create(node: &mut Node) -> Result<Self> {
        let tf_qos = QosProfile::default().keep_last(SENSOR_HISTORY_DEPTH);
        Ok(Self {
            scans: Subscription::new(node, "horizon_node/scan", 1),
            tf: subscribe(node, "/tf", TFMessage::NAME, tf_qos.clone().best_effort())?,
            tf_static: subscribe(node, "/tf_static", TFMessage::NAME, tf_qos.transient_local())?,
            buffer: SensorBuffer::default(),
        })
    }

    /// Takes all messages that have arrived, without waiting, and returns the newest scan among them.
    pub fn receive_scan(&mut self, node: &mut Node) -> Result<Option<LaserScan>> {
        if node.poll_discovery_timer() {
            self.scans.match_publishers(node)?;
        }
        let mut newest_scan = None;
        // Each spin takes only one message per topic.
        for _ in 0..SENSOR_HISTORY_DEPTH {
            node.spin_once(Duration::ZERO);
            newest_scan = self.scans.take_message().or(newest_scan);
            let moving_links = take_next(&mut self.tf).map(SensorMessage::Transforms);
            let static_links = take_next(&mut self.tf_static).map(SensorMessage::StaticTransforms);
            if moving_links.is_none() && static_links.is_none() {
                break;
            }
            for message in moving_links.iter().chain(&static_links) {
                self.buffer.push(message.to_measurement());
            }
        }
        Ok(newest_scan)
    }

    /// The pose of a scan's frame on the boat at the scan's stamp or, if tf is late, its latest pose.
    pub fn find_mounting(&self, base_frame: &str, header: &Header) -> Result<Pose, TransformError> {
        let lookup = |stamp| self.buffer.transforms.lookup_at(base_frame, &header.frame_id, stamp);
        lookup(Some(convert_to_stamp(&header.stamp))).or_else(|_| lookup(None))
    }
}
