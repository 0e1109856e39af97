//! The node of any [`Processor`](crate::pipeline::Processor): one thread spins, and another processes the newest image.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::diagnostics::{DiagnosticsPublisher, DiagnosticsRecorder};
use super::node::{DISCOVERY_INTERVAL, Node};
use super::parameters::Parameters;
use super::publisher::Publishers;
use super::sensor_topics::{ReceivedImage, SensorTopics, Transport};
use super::shared_synchronizer::SharedSynchronizer;
use super::subscription::Subscription;
use crate::config::{Config, ConfigError};
use crate::io::formats::read_file_bytes;
use crate::io::messages::types::Evidence;
use crate::io::messages::{
    ImageMessage, ProcessedFrame, ResultTopics, convert_to_features, convert_to_image_header, convert_to_stamp,
};
use crate::measure_elapsed_ms;
use crate::pipeline::{SensorData, Severity, SyncMode, SyncPolicy, SynchronizedImage, Synchronizer};

/// If another node's features take longer than this, that node is assumed dead and the image is processed here.
const FEATURE_TIMEOUT_S: f64 = 0.4;

/// The `node.*` parameters. `docs/nodes.md` explains each key.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct NodeOptions {
    transport: Transport,
    lockstep: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct ProcessorNodeConfig<C> {
    #[serde(flatten)]
    processor: C,
    node: NodeOptions,
    use_sim_time: bool,
}

impl<C: Config> Config for ProcessorNodeConfig<C> {
    fn validate(&self) -> Result<(), ConfigError> {
        self.processor.validate()
    }
}

impl NodeOptions {
    fn get_sync_policy(&self) -> SyncPolicy {
        let mode = if self.lockstep { SyncMode::Lockstep } else { SyncMode::Live };
        SyncPolicy { mode, odometry_timeout_s: 0.0, companion_timeout_s: FEATURE_TIMEOUT_S }
    }
}

/// Runs until the node receives a signal.
pub fn run<P: ResultTopics>(node: &mut Node) -> Result<()> {
    let publishers =
        Publishers::create(node, P::TOPICS)?.with_frame_prefix(node.arguments.get_frame_prefix(P::NODE_NAME));
    let parameters = Parameters::<ProcessorNodeConfig<P::Config>>::declare(node, |old, new| {
        old.ensure_writable(new, |key| key != "use_sim_time")?;
        if old.processor != new.processor {
            P::create(&new.processor, &read_file_bytes)?;
        }
        Ok(())
    })?;
    let config = parameters.get_config();
    let mut diagnostics = DiagnosticsPublisher::create(node)?;
    let synchronizer = Synchronizer::new(Instant::now(), config.node.get_sync_policy(), config.processor.as_ref());
    let synchronizer = SharedSynchronizer::new(synchronizer);
    let mut worker = Worker {
        processor: P::create(&config.processor, &read_file_bytes)?,
        config: config.processor,
        publishers,
        recorder: diagnostics.recorder.clone(),
        has_logged_format: false,
    };
    std::thread::scope(|scope| {
        let worker_thread = scope.spawn(|| {
            while let Some(image) = synchronizer.wait_for_image() {
                worker.handle_image(image, parameters.get_config().processor);
            }
        });
        let result = spin::<P>(node, &parameters, &synchronizer, &mut diagnostics, || worker_thread.is_finished());
        synchronizer.close();
        result
    })
}

fn spin<P: ResultTopics>(
    node: &mut Node,
    parameters: &Parameters<ProcessorNodeConfig<P::Config>>,
    synchronizer: &SharedSynchronizer<ReceivedImage, Evidence>,
    diagnostics: &mut DiagnosticsPublisher,
    has_worker_ended: impl Fn() -> bool,
) -> Result<()> {
    let mut topics = SensorTopics::create(node, "image")?;
    let mut features: Option<Subscription<Evidence>> = None;
    while node.is_running() && !has_worker_ended() {
        if node.poll_discovery_timer() {
            let config = parameters.get_config();
            topics.match_publishers(node, config.node.transport)?;
            match P::get_feature_topic(&config.processor) {
                Some(topic) => {
                    features.get_or_insert_with(|| Subscription::new(node, topic, 10)).match_publishers(node)?
                }
                None => features = None,
            }
        }
        let batch = topics.receive_messages(node, DISCOVERY_INTERVAL);
        let config = parameters.get_config();
        synchronizer.update(|synchronizer| {
            synchronizer.configure(config.node.get_sync_policy(), config.processor.as_ref());
            while let Some(message) = features.as_mut().and_then(Subscription::take_message) {
                synchronizer.push_companion(convert_to_image_header(&message.header), message);
            }
            let has_features = features.as_ref().is_some_and(|features| features.has_publisher);
            batch.push_into(synchronizer, has_features, &diagnostics.recorder);
        });
        diagnostics.publish_if_due(node, || topics.get_idle_reason())?;
    }
    Ok(())
}

struct Worker<P: ResultTopics> {
    processor: P,
    config: P::Config,
    publishers: Publishers,
    recorder: DiagnosticsRecorder,
    has_logged_format: bool,
}

impl<P: ResultTopics> Worker<P> {
    /// The node outlives any message, so neither an error nor a panic propagates.
    fn handle_image(&mut self, synchronized: SynchronizedImage<ReceivedImage, Evidence>, config: P::Config) {
        let SynchronizedImage { image, sensors, companions } = synchronized;
        let handle = AssertUnwindSafe(|| {
            self.apply_config(config)?;
            match companions {
                Some(messages) => self.process_features(&messages, &sensors),
                None => self.process_image(&image.message, &sensors),
            }
        });
        match catch_unwind(handle).unwrap_or_else(|_| Err(anyhow!("internal error; please report the message above"))) {
            Ok(()) => self.recorder.count_frame(image.receive_time.elapsed()),
            Err(error) => self.recorder.reject_message("an image", error),
        }
    }

    fn apply_config(&mut self, config: P::Config) -> Result<()> {
        if config != self.config {
            self.config = config;
            let processor = P::create(&self.config, &read_file_bytes).context("the new parameters are not in use")?;
            let previous = std::mem::replace(&mut self.processor, processor);
            self.processor.inherit_state(previous);
        }
        Ok(())
    }

    fn process_features(&mut self, messages: &[Evidence], sensors: &SensorData) -> Result<()> {
        self.recorder.set_statuses(sensors.list_statuses());
        self.recorder.set_status("evidence", Severity::Ok, "from horizon_node");
        for message in messages {
            let stamp = sensors.receipt_stamp.unwrap_or(convert_to_stamp(&message.header.stamp));
            self.processor.publish_from_features(
                &mut self.publishers,
                &message.header,
                stamp,
                &convert_to_features(message)?,
            )?;
        }
        Ok(())
    }

    fn process_image(&mut self, message: &ImageMessage, sensors: &SensorData) -> Result<()> {
        let frame = message.decode_synchronized(sensors)?;
        let encoding = message.describe_encoding();
        if !std::mem::replace(&mut self.has_logged_format, true) {
            self.recorder.logger.log_info(&format!(
                "receiving {}x{} {encoding}",
                frame.rgb.width(),
                frame.rgb.height()
            ));
        }
        self.recorder.set_status("encoding", Severity::Ok, encoding);
        if P::get_feature_topic(&P::Config::default()).is_some() {
            self.recorder.set_status("evidence", Severity::Ok, "computed here");
        }

        let start_time = Instant::now();
        let output = self.processor.process(&frame, sensors)?;
        let compute_time_ms = measure_elapsed_ms(start_time);
        self.recorder.set_statuses(sensors.list_statuses().into_iter().chain(self.processor.list_statuses(&output)));
        let processed =
            ProcessedFrame { header: message.get_header(), frame: &frame, output: &output, compute_time_ms };
        self.processor.publish(&mut self.publishers, &processed)
    }
}
