//! `sim_node`: a simulated humanoid or boat on ROS topics.

mod drivers;

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::drivers::{Driver, SitlDriver, VelocityDriver};
use super::node::Node;
use super::parameters::Parameters;
use super::player::{PlaybackConfig, Player};
use super::publisher::Publishers;
use crate::config::{Config, ConfigError, ensure_satisfied, ensure_within};
use crate::geometry::{Pose, convert_to_pose3};
use crate::io::messages::types::{PoseStamped, TFMessage, text};
use crate::io::messages::{
    CAMERA_FRAME, IMU_FRAME, MessageSink, SensorMessage, Topic, create_header, create_pose, create_transform,
};
use crate::pipeline::SensorSet;
use crate::simulation::{
    BASE_FRAME, BoatSimulator, BoatSimulatorConfig, IndoorSimulator, IndoorSimulatorConfig, ODOMETRY_FRAME, Outcome,
    Simulator, TrialStatus,
};
use crate::time::Stamp;

const WORLD_FRAME: &str = "map";
/// The planner ignores a goal until it has odometry and tf, so the goal is sent after this simulated time.
const GOAL_DELAY_S: f64 = 1.0;
/// Lets the command for a frame arrive, even with a rate of 0.
const MIN_FRAME_PAUSE: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum World {
    Room,
    Sea,
}

/// The parameters of one world.
trait WorldConfig: Config {
    const WORLD: World;
    /// The last result of each image, for which the node waits in lockstep.
    const RESULT_TOPIC: &str;
}

impl WorldConfig for IndoorSimulatorConfig {
    const WORLD: World = World::Room;
    const RESULT_TOPIC: &str = "planner_node/status";
}

impl WorldConfig for BoatSimulatorConfig {
    const WORLD: World = World::Sea;
    const RESULT_TOPIC: &str = "horizon_node/horizon";
}

/// `docs/sim_node.md` explains each key.
#[derive(Clone, Serialize, Deserialize)]
struct SimNodeConfig<C> {
    world: World,
    #[serde(flatten)]
    simulator: C,
    #[serde(flatten)]
    playback: PlaybackConfig,
    fps: f64,
    stamped: bool,
    send_goal: bool,
    freeze_time_s: f64,
    sitl_address: String,
    use_sim_time: bool,
}

impl<C: WorldConfig> Default for SimNodeConfig<C> {
    fn default() -> Self {
        Self {
            world: C::WORLD,
            simulator: C::default(),
            playback: PlaybackConfig::new(C::RESULT_TOPIC),
            fps: 10.0,
            stamped: false,
            send_goal: false,
            freeze_time_s: 0.0,
            sitl_address: String::new(),
            use_sim_time: false,
        }
    }
}

impl<C: WorldConfig> Config for SimNodeConfig<C> {
    fn validate(&self) -> Result<(), ConfigError> {
        ensure_within("fps", self.fps, 3.0..=100.0)?;
        ensure_within("freeze_time_s", self.freeze_time_s, 0.0..=3600.0)?;
        let is_supported = self.sitl_address.is_empty() || matches!(self.world, World::Sea);
        ensure_satisfied(is_supported, "sitl_address", &self.sitl_address, "empty unless world is sea")?;
        self.simulator.validate()?;
        self.playback.validate()
    }
}

/// Simulates the world that the parameter `world` selects, until the node receives a signal.
pub fn run_sim_node(node: &mut Node) -> Result<()> {
    // The world determines which other parameters exist, so it is read first.
    let mut assignments = node.arguments.read_parameters(&node.logger)?;
    assignments.retain(|(key, _)| key == "world");
    match SimNodeConfig::<IndoorSimulatorConfig>::default().with_changes(&assignments)?.world {
        World::Room => run_with_commands::<IndoorSimulator>(&declare_parameters(node)?, node),
        World::Sea => {
            let parameters = declare_parameters(node)?;
            match parameters.get_config().sitl_address.as_str() {
                "" => run_with_commands::<BoatSimulator>(&parameters, node),
                address => run_simulator::<BoatSimulator, _>(&parameters, node, SitlDriver::create(address)?),
            }
        }
    }
}

fn declare_parameters<C: WorldConfig>(node: &mut Node) -> Result<Parameters<SimNodeConfig<C>>> {
    Parameters::<SimNodeConfig<C>>::declare(node, |old, new| Ok(old.ensure_writable(new, PlaybackConfig::is_writable)?))
}

fn run_with_commands<S: Simulator<Config: WorldConfig>>(
    parameters: &Parameters<SimNodeConfig<S::Config>>,
    node: &mut Node,
) -> Result<()> {
    let driver = VelocityDriver::create(node, parameters.get_config().stamped)?;
    run_simulator::<S, _>(parameters, node, driver)
}

fn run_simulator<S: Simulator<Config: WorldConfig>, D: Driver<S>>(
    parameters: &Parameters<SimNodeConfig<S::Config>>,
    node: &mut Node,
    mut driver: D,
) -> Result<()> {
    let config = parameters.get_config();
    let mut simulator = S::create(config.simulator.clone())?;
    let mut status_publisher = StatusPublisher::create(node, config.send_goal)?;
    let has_motion = D::PUBLISHES_MOTION;
    let sensors = SensorSet {
        imu: has_motion,
        calibration: true,
        odometry: has_motion,
        transforms: true,
        static_transforms: true,
    };
    let mut player = Player::create(node, sensors)?;
    player.publish_sensor_message(SensorMessage::StaticTransforms(create_static_links(&simulator)))?;
    player.publish_sensor_message(SensorMessage::Calibration(simulator.get_camera().calibration.clone()))?;
    player.wait_for_consumers(&config.playback)?;
    driver.start(&mut simulator, &mut player)?;

    let frame_interval_s = 1.0 / config.fps;
    let mut frozen_image = None;
    let mut frame_deadline = Instant::now();
    while player.node.is_running() {
        let playback = parameters.get_config().playback;
        let (stamp, start_time) = (simulator.get_stamp(), Instant::now());
        status_publisher.publish_status(player.node, stamp, &simulator.get_status())?;
        let image = match config.freeze_time_s > 0.0 && stamp.to_seconds() >= config.freeze_time_s {
            true => frozen_image.get_or_insert_with(|| simulator.render_image()).clone(),
            false => simulator.render_image(),
        };
        driver.prepare_frame(&mut simulator, &mut player, frame_interval_s)?;
        player.publish_image(&create_header(stamp, CAMERA_FRAME), image, "an image", &playback)?;
        player.get_recorder().count_frame(start_time.elapsed());

        frame_deadline = Instant::now().max(frame_deadline + playback.scale_interval(frame_interval_s));
        player.sleep_until("pausing between images", frame_deadline.max(Instant::now() + MIN_FRAME_PAUSE))?;
        driver.finish_frame(&mut simulator, player.node, frame_interval_s)?;
    }
    Ok(())
}

/// Publishes the ground truth and the goal, and logs each change of the outcome.
struct StatusPublisher {
    publishers: Publishers,
    has_sent_goal: bool,
    outcome: Outcome,
}

impl StatusPublisher {
    fn create(node: &mut Node, send_goal: bool) -> Result<Self> {
        let mut topics =
            vec![Topic::new::<PoseStamped>("~/true_pose", 10), Topic::new::<text::String>("~/outcome", 10)];
        topics.extend(send_goal.then_some(Topic::new::<PoseStamped>("goal_pose", 1)));
        Ok(Self { publishers: Publishers::create(node, &topics)?, has_sent_goal: false, outcome: Outcome::InProgress })
    }

    fn publish_status(&mut self, node: &Node, stamp: Stamp, status: &TrialStatus) -> Result<()> {
        let outcome_name = status.outcome.get_name();
        if std::mem::replace(&mut self.outcome, status.outcome) != status.outcome {
            let (time_s, min_clearance_m) = (stamp.to_seconds(), status.min_clearance_m);
            node.logger
                .log_info(&format!("outcome={outcome_name} time_s={time_s:.1} min_clearance_m={min_clearance_m:.3}"));
        }
        self.publishers.publish_if_subscribed("~/true_pose", || create_world_pose(stamp, &status.world_from_base))?;
        self.publishers.publish_if_subscribed("~/outcome", || text::String { data: outcome_name })?;
        if !self.has_sent_goal && stamp.to_seconds() > GOAL_DELAY_S && self.publishers.has_subscribers("goal_pose") {
            self.publishers
                .publish("goal_pose", &create_world_pose(stamp, &convert_to_pose3(&status.goal_m.into())))?;
            self.has_sent_goal = true;
        }
        Ok(())
    }
}

fn create_static_links<S: Simulator>(simulator: &S) -> TFMessage {
    let links =
        [(WORLD_FRAME, ODOMETRY_FRAME, simulator.get_world_from_odometry()), (BASE_FRAME, IMU_FRAME, Pose::identity())];
    let camera_link = S::HAS_FIXED_CAMERA.then(|| (BASE_FRAME, CAMERA_FRAME, simulator.get_base_from_optical()));
    create_links(Stamp(0), links.into_iter().chain(camera_link))
}

/// Each link is a parent frame, a child frame, and the child's pose in the parent.
fn create_links<'a>(stamp: Stamp, links: impl Iterator<Item = (&'a str, &'a str, Pose)>) -> TFMessage {
    let transforms = links.map(|(parent, child, pose)| create_transform(&create_header(stamp, parent), child, &pose));
    TFMessage { transforms: transforms.collect() }
}

fn create_world_pose(stamp: Stamp, pose: &Pose) -> PoseStamped {
    PoseStamped { header: create_header(stamp, WORLD_FRAME), pose: create_pose(pose) }
}
