//! The boat's motion over the water, in a frame that does not turn or roll with it.

use super::odometry::OdometryMeasurement;
use crate::geometry::{PlanarPose, Point2, convert_to_planar_pose, wrap_angle_rad};
use crate::time::Stamp;

/// Missing odometry is extrapolated for this long. After that, positions are relative to the camera.
const MAX_ODOMETRY_GAP_S: f64 = 1.0;
/// Smooths the noise of positions and the sway of a camera on a mast out of the velocity.
const VELOCITY_TIME_CONSTANT_S: f64 = 0.5;
/// Odometry has jumped if it moves further than the step of a satellite fix plus what the fastest boat covers.
const MAX_POSITION_STEP_M: f64 = 2.0;
const MAX_SPEED_M_S: f64 = 30.0;
/// A heading has jumped if it changes by more than this step plus what the most agile boat turns.
const MAX_YAW_STEP_RAD: f64 = 0.15;
const MAX_YAW_RATE_RAD_S: f64 = 2.0;

/// The planar pose and velocity of the camera in the tracking frame.
///
/// With odometry, that is the odometry's frame. Without, its origin moves with the camera, but its axes do not turn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct EgoState {
    /// The stamp of the image.
    pub stamp: Stamp,
    /// The pose of the level frame under the camera.
    pub tracking_from_level: PlanarPose,
    /// Zero without odometry.
    pub velocity_m_s: Point2,
    /// The name of the odometry's frame; `None` without odometry.
    pub world_frame: Option<String>,
    /// Whether a sensor measured the change of heading since the previous frame, so that it was not taken from the image.
    pub is_yaw_measured: bool,
    /// Whether the tracking frame has changed, so that earlier positions are invalid.
    pub has_reset: bool,
}

impl EgoState {
    /// The transform to the frame of the outputs: the odometry's, or else the level frame.
    pub fn get_output_from_tracking(&self) -> PlanarPose {
        if self.world_frame.is_some() { PlanarPose::identity() } else { self.tracking_from_level.inverse() }
    }

    /// The pose of the level frame in the frame of the outputs.
    pub fn get_output_from_level(&self) -> PlanarPose {
        self.get_output_from_tracking() * self.tracking_from_level
    }

    /// The position of the camera.
    pub fn get_position_m(&self) -> Point2 {
        self.tracking_from_level.translation.vector
    }
}

/// Follows odometry, or else the IMU's heading, or else the image.
#[derive(Default)]
pub struct EgoMotionEstimator {
    state: Option<EgoState>,
    odometry_stamp: Stamp,
    imu_yaw_rad: Option<f64>,
}

impl EgoMotionEstimator {
    /// Processes one frame. `image_yaw_step_rad` is the change of heading that the image shows.
    pub fn update(
        &mut self,
        stamp: Stamp,
        odometry: Option<&OdometryMeasurement>,
        imu_yaw_rad: Option<f64>,
        image_yaw_step_rad: f64,
    ) -> EgoState {
        let previous = self.state.take().filter(|previous| !stamp.has_jumped_back_from(previous.stamp));
        let previous_imu_yaw_rad = std::mem::replace(&mut self.imu_yaw_rad, imu_yaw_rad);
        let state = match (odometry, previous) {
            (Some(odometry), previous) => {
                self.odometry_stamp = stamp;
                follow_odometry(odometry, previous.as_ref())
            }
            (None, Some(previous))
                if previous.world_frame.is_none() || stamp.seconds_since(self.odometry_stamp) <= MAX_ODOMETRY_GAP_S =>
            {
                let interval_s = stamp.seconds_since(previous.stamp);
                let imu_step_rad = (imu_yaw_rad.zip(previous_imu_yaw_rad))
                    .map(|(yaw_rad, previous_rad)| wrap_angle_rad(yaw_rad - previous_rad))
                    .filter(|&step_rad| is_plausible_yaw_step(step_rad, interval_s));
                let yaw_rad =
                    previous.tracking_from_level.rotation.angle() + imu_step_rad.unwrap_or(image_yaw_step_rad);
                let position_m = previous.get_position_m() + previous.velocity_m_s * interval_s;
                let tracking_from_level = PlanarPose::new(position_m, yaw_rad);
                EgoState {
                    stamp,
                    tracking_from_level,
                    is_yaw_measured: imu_step_rad.is_some(),
                    has_reset: false,
                    ..previous
                }
            }
            (None, _) => EgoState { stamp, has_reset: true, ..EgoState::default() },
        };
        self.state.insert(state).clone()
    }
}

fn follow_odometry(odometry: &OdometryMeasurement, previous: Option<&EgoState>) -> EgoState {
    // Without tf, the camera is taken to be at the base's origin, and to look along its x axis.
    let pose = odometry
        .get_camera_pose()
        .map_or_else(|| convert_to_planar_pose(&odometry.world_from_base), |pose| pose.get_world_from_level());
    let world_frame = Some(odometry.world_frame.clone());
    let state = EgoState {
        stamp: odometry.stamp,
        tracking_from_level: pose,
        world_frame,
        has_reset: true,
        ..EgoState::default()
    };
    let Some(previous) = previous.filter(|previous| previous.world_frame == state.world_frame) else { return state };

    let interval_s = state.stamp.seconds_since(previous.stamp).max(0.0);
    let step_m = state.get_position_m() - previous.get_position_m();
    let yaw_step_rad = previous.tracking_from_level.rotation.angle_to(&pose.rotation);
    if step_m.norm() > MAX_POSITION_STEP_M + MAX_SPEED_M_S * interval_s
        || !is_plausible_yaw_step(yaw_step_rad, interval_s)
    {
        return state;
    }
    let velocity_m_s =
        (previous.velocity_m_s * VELOCITY_TIME_CONSTANT_S + step_m) / (VELOCITY_TIME_CONSTANT_S + interval_s);
    EgoState { velocity_m_s, is_yaw_measured: true, has_reset: false, ..state }
}

fn is_plausible_yaw_step(step_rad: f64, interval_s: f64) -> bool {
    step_rad.abs() <= MAX_YAW_STEP_RAD + MAX_YAW_RATE_RAD_S * interval_s.max(0.0)
}
