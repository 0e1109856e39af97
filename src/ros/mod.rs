//! The ROS 2 nodes, and the wiring that they share.

mod arguments;
mod diagnostics;
mod logger;
mod mavlink_node;
mod node;
mod parameters;
mod planner_node;
mod player;
mod processor_node;
mod publisher;
mod replay_node;
mod sensor_topics;
mod shared_parameters;
mod shared_synchronizer;
mod sim_node;
mod subscription;
mod type_support;
mod video_topic;

use std::process::ExitCode;

use anyhow::Result;

pub use self::mavlink_node::run_mavlink_node;
pub use self::node::Node;
pub use self::planner_node::run_planner_node;
pub use self::replay_node::run_replay_node;
pub use self::sim_node::run_sim_node;
use crate::io::messages::ResultTopics;

/// Runs a node to its end. The exit status is 0 after SIGINT or SIGTERM, and 1 after an error.
pub fn run_node(name: &str, run: fn(&mut Node) -> Result<()>) -> ExitCode {
    r2r::assert_compiled_with_use_sim_time_support!();
    match Node::start(name).and_then(|mut node| run(&mut node)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("[ERROR] [{name}]: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// Runs the node of a processor, as [`run_node`] does.
pub fn run_processor_node<P: ResultTopics>() -> ExitCode {
    run_node(P::NODE_NAME, processor_node::run::<P>)
}
