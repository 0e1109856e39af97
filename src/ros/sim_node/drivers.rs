//! What moves the simulated robot and measures its motion: `cmd_vel` with simulated sensors, or ArduPilot's SITL.

use std::time::Instant;

use anyhow::{Context, Result};

use super::create_links;
use crate::geometry::Velocity;
use crate::io::messages::types::{Twist, TwistStamped};
use crate::io::messages::{
    CAMERA_FRAME, IMU_FRAME, SensorMessage, convert_to_velocity, create_imu, create_odometry, create_twist,
};
use crate::ros::node::Node;
use crate::ros::player::Player;
use crate::ros::subscription::Subscription;
use crate::simulation::{BASE_FRAME, BoatSimulator, ODOMETRY_FRAME, SITL_STEP_S, Simulator, SitlBridge};
use crate::time::Stamp;

/// The simulated base stops when it has received no command for this long, as a real one must.
const WATCHDOG_TIMEOUT_S: f64 = 0.5;
/// A faster command is corrupt, and stops the base.
const MAX_SPEED_M_S: f64 = 10.0;
const MAX_ANGULAR_VELOCITY_RAD_S: f64 = 50.0;
/// ArduPilot cannot navigate until its EKF uses the GPS, after about 42 s. This time is simulated without images.
const SITL_BOOT_DURATION_S: f64 = 45.0;

/// Each image is rendered at the current time, and published between the two calls.
pub trait Driver<S> {
    /// Whether the driver publishes `imu` and `odom`.
    const PUBLISHES_MOTION: bool;

    /// Runs once the consumers are ready.
    fn start(&mut self, _simulator: &mut S, _player: &mut Player) -> Result<()> {
        Ok(())
    }

    /// Causes the motion at the image's stamp to be published.
    fn prepare_frame(&mut self, simulator: &mut S, player: &mut Player, frame_interval_s: f64) -> Result<()>;

    /// Runs once the image's results have arrived.
    fn finish_frame(&mut self, _simulator: &mut S, _node: &mut Node, _frame_interval_s: f64) -> Result<()> {
        Ok(())
    }
}

enum CommandSubscription {
    Plain(Subscription<Twist>),
    Stamped(Subscription<TwistStamped>),
}

/// Follows `cmd_vel`.
pub struct VelocityDriver {
    subscription: CommandSubscription,
    command: Velocity,
    command_stamp: Stamp,
}

impl VelocityDriver {
    pub fn create(node: &mut Node, is_stamped: bool) -> Result<Self> {
        let subscription = match is_stamped {
            true => CommandSubscription::Stamped(Subscription::new(node, "cmd_vel", 10)),
            false => CommandSubscription::Plain(Subscription::new(node, "cmd_vel", 10)),
        };
        let mut driver = Self { subscription, command: Velocity::default(), command_stamp: Stamp::default() };
        driver.take_command(node)?;
        Ok(driver)
    }

    /// Takes the newest command.
    fn take_command(&mut self, node: &mut Node) -> Result<Option<Velocity>> {
        let twist = match &mut self.subscription {
            CommandSubscription::Plain(subscription) => {
                subscription.match_publishers(node)?;
                std::iter::from_fn(|| subscription.take_message()).last()
            }
            CommandSubscription::Stamped(subscription) => {
                subscription.match_publishers(node)?;
                std::iter::from_fn(|| subscription.take_message()).last().map(|message| message.twist)
            }
        };
        Ok(twist.as_ref().map(convert_to_velocity))
    }
}

impl<S: Simulator> Driver<S> for VelocityDriver {
    const PUBLISHES_MOTION: bool = true;

    fn prepare_frame(&mut self, simulator: &mut S, player: &mut Player, _frame_interval_s: f64) -> Result<()> {
        take_sensor_messages(simulator).into_iter().try_for_each(|message| player.publish_sensor_message(message))
    }

    fn finish_frame(&mut self, simulator: &mut S, node: &mut Node, frame_interval_s: f64) -> Result<()> {
        let stamp = simulator.get_stamp();
        if let Some(velocity) = self.take_command(node)? {
            (self.command, self.command_stamp) = (velocity, stamp);
        }
        let is_plausible = self.command.linear_m_s.norm() < MAX_SPEED_M_S
            && self.command.angular_rad_s.abs() < MAX_ANGULAR_VELOCITY_RAD_S;
        if !is_plausible || stamp.seconds_since(self.command_stamp) > WATCHDOG_TIMEOUT_S {
            self.command = Velocity::default();
        }
        simulator.advance(self.command, frame_interval_s);
        Ok(())
    }
}

/// Follows the servo outputs of SITL, whose estimates `mavlink_node` publishes.
pub struct SitlDriver(SitlBridge);

impl SitlDriver {
    pub fn create(address: &str) -> Result<Self> {
        let bind = || -> Result<_> { Ok(SitlBridge::bind(address.parse()?)?) };
        bind().map(Self).with_context(|| format!("cannot listen on sitl_address={address:?}"))
    }

    fn advance_boat(&mut self, boat: &mut BoatSimulator, player: &mut Player, duration_s: f64) -> Result<()> {
        let end_stamp = boat.get_stamp().add_seconds(duration_s - SITL_STEP_S / 2.0);
        while boat.get_stamp() < end_stamp && player.node.is_running() {
            if !self.0.serve_request(boat)? {
                player.sleep_until("waiting for SITL on sitl_address", Instant::now())?;
            }
        }
        Ok(())
    }
}

impl Driver<BoatSimulator> for SitlDriver {
    const PUBLISHES_MOTION: bool = false;

    fn start(&mut self, boat: &mut BoatSimulator, player: &mut Player) -> Result<()> {
        self.advance_boat(boat, player, SITL_BOOT_DURATION_S)
    }

    /// SITL reports the attitude at the image's stamp only after that time. So each image is one frame late, as a real one is.
    fn prepare_frame(&mut self, boat: &mut BoatSimulator, player: &mut Player, frame_interval_s: f64) -> Result<()> {
        self.advance_boat(boat, player, frame_interval_s)
    }
}

fn take_sensor_messages<S: Simulator>(simulator: &mut S) -> Vec<SensorMessage> {
    let measurements = simulator.take_measurements();
    let mut odometry = create_odometry(&measurements.odometry);
    odometry.twist.twist = create_twist(measurements.velocity);
    let base_link = (ODOMETRY_FRAME, BASE_FRAME, measurements.odometry.world_from_base);
    let camera_link = (!S::HAS_FIXED_CAMERA).then(|| (BASE_FRAME, CAMERA_FRAME, simulator.get_base_from_optical()));
    let links = create_links(simulator.get_stamp(), [base_link].into_iter().chain(camera_link));
    let imu_messages =
        measurements.imu_samples.iter().map(|sample| SensorMessage::Imu(Box::new(create_imu(sample, IMU_FRAME))));
    [SensorMessage::Odometry(Box::new(odometry)), SensorMessage::Transforms(links)]
        .into_iter()
        .chain(imu_messages)
        .collect()
}
