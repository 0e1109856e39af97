//! What the boat knows about its surroundings over time: its own motion, the tracks, the scan and the map.

use image::GrayImage;

use crate::estimation::{CameraPose, EgoMotionEstimator, EgoState, FrameMotion, OdometryMeasurement};
use crate::geometry::{Camera, GroundPlane, Rotation, Vector};
use crate::mapping::{BeamFan, OccupancyGrid, Scan, WaterMap, classify_water_label, create_confirmed_mask};
use crate::perception::detection::Obstacle;
use crate::tracking::{Tracker, TrackingFrame, TrackingResult};

/// The measurements of one frame, in the axes of the upright image.
pub(super) struct Observation<'a> {
    pub motion: &'a FrameMotion,
    pub mask: &'a GrayImage,
    /// `None` without intrinsics.
    pub camera: Option<&'a Camera>,
    pub pose: Option<&'a CameraPose>,
    pub plane: Option<&'a GroundPlane>,
    /// See [`BeamFan::trace`].
    pub dip_margin_rad: f64,
    pub odometry: Option<&'a OdometryMeasurement>,
    pub imu_yaw_rad: Option<f64>,
}

pub(super) struct WorldState {
    pub tracking: TrackingResult,
    pub scan: Option<Scan>,
    pub ego: EgoState,
}

#[derive(Default)]
pub(super) struct WorldModel {
    ego_estimator: EgoMotionEstimator,
    /// The camera's orientation in the previous frame, if that had an attitude.
    optical_from_tracking: Option<Rotation>,
    tracker: Tracker,
    /// Created by the first frame with ranges.
    map: Option<WaterMap>,
}

impl WorldModel {
    pub fn get_grid(&self) -> Option<&OccupancyGrid> {
        self.map.as_ref().map(WaterMap::get_grid)
    }

    /// Adds a frame. `candidates` is `None` if the frame is invalid.
    pub fn update(
        &mut self,
        observation: &Observation,
        candidates: Option<Vec<Obstacle>>,
        can_start_track: impl Fn(&Obstacle) -> bool,
    ) -> WorldState {
        let Observation { motion, mask, camera, plane, .. } = *observation;
        let ego = self.estimate_ego_motion(observation);
        let measured_rotation = self.update_orientation(observation.pose, &ego).filter(|_| ego.is_yaw_measured);
        let frame = TrackingFrame { motion, mask, ego: &ego, measured_rotation: camera.zip(measured_rotation), plane };
        let tracking = match candidates {
            Some(candidates) => self.tracker.update(candidates, &frame, can_start_track),
            None => self.tracker.predict(&frame),
        };
        let fan = plane.map(|plane| {
            BeamFan::trace(
                plane,
                &create_confirmed_mask(mask, plane, &tracking),
                classify_water_label,
                observation.dip_margin_rad,
            )
        });
        if let Some(max_range_m) = plane.map(GroundPlane::get_max_range_m)
            && !self.map.as_ref().is_some_and(|map| map.is_suitable_for(max_range_m))
        {
            self.map = Some(WaterMap::new(max_range_m));
        }
        if let Some(map) = &mut self.map {
            map.update(&ego, fan.as_ref(), &tracking.objects);
        }
        WorldState { tracking, scan: fan.as_ref().map(BeamFan::to_scan), ego }
    }

    fn estimate_ego_motion(&mut self, observation: &Observation) -> EgoState {
        let Observation { motion, camera, pose, odometry, imu_yaw_rad, .. } = *observation;
        let image_rotation = camera.and_then(|camera| motion.compute_camera_rotation(camera));
        // The scene rotates against the camera.
        let image_yaw_step_rad =
            image_rotation.zip(pose).map_or_default(|(rotation, pose)| -rotation.scaled_axis().dot(&pose.attitude.up));
        self.ego_estimator.update(motion.stamp, odometry, imu_yaw_rad, image_yaw_step_rad)
    }

    /// Returns the rotation from the previous frame's optical axes to this frame's.
    fn update_orientation(&mut self, pose: Option<&CameraPose>, ego: &EgoState) -> Option<Rotation> {
        let level_from_tracking = Rotation::new(Vector::z() * -ego.tracking_from_level.rotation.angle());
        let current = pose.map(|pose| pose.attitude.get_optical_from_level() * level_from_tracking);
        let previous = std::mem::replace(&mut self.optical_from_tracking, current);
        Some(current? * previous?.inverse())
    }
}
