//! The humanoid's closed loop in one process: rendering, segmentation, planning and motion.

use image::GrayImage;
use serde::Serialize;

use super::{IndoorSimulator, Outcome, SimulatedView, SimulationError, Simulator};
use crate::estimation::CameraPose;
use crate::geometry::{PlanarPose, convert_to_pose3};
use crate::navigation::{Planner, PlannerStatus};
use crate::pipeline::PipelineError;
use crate::round_to_thousandths;

/// The default frame interval of `sim_node`.
const FRAME_INTERVAL_S: f64 = 0.1;
/// At the default speed, the robot can cross the largest room twice in this time.
const TRIAL_TIMEOUT_S: f64 = 90.0;

/// The result of one trial.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct TrialResult {
    /// The ground truth.
    pub outcome: Outcome,
    /// The planner's final status.
    pub status: PlannerStatus,
    /// The simulated duration.
    pub time_s: f64,
    /// The minimum distance between the robot's body and any obstacle.
    #[serde(rename = "closest_m")]
    pub min_clearance_m: f64,
    /// The true final distance to the goal.
    #[serde(rename = "to_goal_m")]
    pub goal_distance_m: f64,
}

/// Sends the robot to the goal of its room. `segment_floor` computes the free floor mask of a view.
pub fn run_trial(
    simulator: &mut IndoorSimulator,
    planner: &mut Planner,
    mut segment_floor: impl FnMut(&SimulatedView) -> Result<GrayImage, PipelineError>,
) -> Result<TrialResult, SimulationError> {
    let goal_m = simulator.get_goal();
    planner.set_goal(PlanarPose::new(goal_m, goal_m.y.atan2(goal_m.x)));
    while planner.has_goal() && simulator.min_clearance_m > 0.0 && simulator.stamp.to_seconds() < TRIAL_TIMEOUT_S {
        let stamp = simulator.stamp;
        planner.update_odometry(stamp, simulator.odometry)?;
        let odom_from_optical = convert_to_pose3(&simulator.odometry) * simulator.get_base_from_optical();
        let camera_pose = CameraPose::from_world_transform(stamp, &odom_from_optical, Default::default());
        let viewpoint = planner.compute_viewpoint(simulator.camera.model, &camera_pose)?;
        planner.update_map(stamp, &segment_floor(&simulator.render_view())?, &viewpoint);
        simulator.advance(planner.compute_command(stamp).unwrap_or_default(), FRAME_INTERVAL_S);
    }
    Ok(TrialResult {
        outcome: simulator.get_outcome(),
        status: planner.get_status(),
        time_s: simulator.stamp.to_seconds(),
        min_clearance_m: round_to_thousandths(simulator.min_clearance_m),
        goal_distance_m: round_to_thousandths(simulator.get_goal_distance_m()),
    })
}
