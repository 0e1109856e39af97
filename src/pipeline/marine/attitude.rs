//! The camera's attitude in each frame: from the IMU and the horizon, or else roughly from the shore and the mounting.

use super::camera::UprightCamera;
use super::config::{HorizonConfig, WaterMethod};
use crate::estimation::{
    AttitudeSource, CameraPose, HorizonMeasurement, ImuMeasurement, ImuRejection, LOW_CONTRAST_CONFIDENCE,
    PoseEstimate, PoseEstimator, VisualAttitudeFilter,
};
use crate::geometry::{Attitude, Camera, Vector};
use crate::perception::horizon::{detect_horizon, measure_shore_cue, measure_vertical_cue};
use crate::perception::water::ClassScores;
use crate::pipeline::preprocessor::PreparedFrame;
use crate::pipeline::sensor_data::SensorData;

/// The mask is corrected only beyond this many standard deviations, plus a minimum margin, from the horizon.
const HORIZON_MARGIN_SIGMAS: f64 = 3.0;
const MIN_HORIZON_MARGIN_RAD: f64 = 0.005;
/// Further margin without a calibration: the nominal lens bends the line at the sides, and shifts it with the pitch.
const NOMINAL_LENS_MARGIN_RAD: f64 = 0.05;
const NOMINAL_LENS_PITCH_FRACTION: f64 = 0.5;

/// The inputs of one upright frame.
pub(super) struct AttitudeInputs<'a> {
    pub prepared: &'a PreparedFrame<'a>,
    pub sensors: &'a SensorData,
    pub camera: &'a UprightCamera,
    pub config: &'a HorizonConfig,
}

impl AttitudeInputs<'_> {
    fn get_imu(&self) -> Option<ImuMeasurement> {
        self.prepared.rotate_imu(self.sensors.imu.or(self.sensors.unverified_imu))
    }

    /// The attitude when the boat is level, if tf or `imu.mount_rpy_deg` states it.
    fn get_mounting(&self) -> Option<Attitude> {
        let imu_config = &self.config.imu;
        let up = if imu_config.ned { -Vector::z() } else { Vector::z() };
        let configured = imu_config.has_mounting().then(|| Attitude { up: imu_config.get_optical_from_imu() * up });
        self.sensors
            .image_axes
            .base_attitude
            .or(configured)
            .map(|attitude| self.prepared.rotation.rotate_attitude(attitude))
    }
}

/// The attitude of one frame, and the part that the IMU had in it.
pub(super) struct FrameAttitude {
    /// From the horizon and the IMU.
    pub estimate: Option<PoseEstimate>,
    /// The pose for metric outputs.
    pub pose: Option<CameraPose>,
    /// The standard deviation of `pose` if that is only a rough one, and otherwise 0.
    pub rough_sigma_rad: f64,
    /// The heading of an IMU that is in use.
    pub imu_yaw_rad: Option<f64>,
    pub imu_rejection: Option<ImuRejection>,
    pub imu_offset_deg: Option<f64>,
    pub is_default_mounting_confirmed: bool,
}

#[derive(Default)]
pub(super) struct AttitudeStage {
    pose_estimator: PoseEstimator,
    visual_filter: VisualAttitudeFilter,
}

impl AttitudeStage {
    /// The attitude of an IMU that earlier horizons have confirmed.
    pub fn get_confirmed_attitude(&self, inputs: &AttitudeInputs) -> Option<Attitude> {
        self.pose_estimator.get_confirmed_attitude(&inputs.get_imu()?)
    }

    /// Estimates the attitude, and corrects `scores` by it. `scores` is `None` for an invalid frame.
    pub fn process_frame(&mut self, inputs: &AttitudeInputs, mut scores: Option<&mut ClassScores>) -> FrameAttitude {
        let AttitudeInputs { prepared, sensors, camera, .. } = *inputs;
        let is_default_mounting_confirmed =
            sensors.unverified_imu.is_some() && self.get_confirmed_attitude(inputs).is_some();
        let horizon = scores.as_deref().and_then(|scores| self.measure_horizon(inputs, scores));
        let imu = inputs.get_imu().filter(|_| sensors.imu.is_some() || is_default_mounting_confirmed);
        let estimate = self.pose_estimator.estimate_pose(
            prepared.frame.stamp,
            horizon.as_ref(),
            imu.as_ref(),
            sensors.odometry.as_ref(),
        );
        if let Some((scores, estimate)) = scores.as_mut().zip(estimate) {
            constrain_to_horizon(scores, &estimate, &camera.model, camera.is_metric());
        }
        let measured_pose =
            estimate.filter(|estimate| camera.is_metric() && estimate.is_metric()).map(|estimate| estimate.pose);
        let rough_pose = self.update_rough_pose(inputs, scores.as_deref(), measured_pose);
        let fusion_rejection = imu.and(self.pose_estimator.get_imu_rejection());
        FrameAttitude {
            estimate,
            pose: measured_pose.or(rough_pose),
            rough_sigma_rad: rough_pose.map_or_default(|pose| pose.get_tilt_sigma_rad()),
            imu_yaw_rad: imu.filter(|_| fusion_rejection.is_none()).map(|imu| imu.yaw_rad),
            imu_rejection: prepared.imu_rejection.or(fusion_rejection),
            imu_offset_deg: imu.map(|_| self.pose_estimator.get_imu_offset_deg()),
            is_default_mounting_confirmed,
        }
    }

    /// Detects the horizon, and validates the IMU against it and against the unconstrained `scores`.
    fn measure_horizon(&mut self, inputs: &AttitudeInputs, scores: &ClassScores) -> Option<HorizonMeasurement> {
        let (image, camera) = (&inputs.prepared.frame.rgb, &inputs.camera.model);
        // The mixture confuses sky with land, so its segmentation alone does not establish a horizon.
        let is_learned = inputs.config.method == WaterMethod::Learned;
        let horizon = detect_horizon(image, scores, camera)
            .filter(|horizon| is_learned || horizon.confidence > LOW_CONTRAST_CONFIDENCE);
        if let Some(imu) = inputs.get_imu().filter(|_| !inputs.prepared.is_suspect) {
            let count_conflicts = |attitude| scores.count_horizon_conflicts(camera, attitude);
            self.pose_estimator.validate_imu(&imu, horizon.as_ref(), count_conflicts);
        }
        horizon
    }

    /// Returns the rough pose of a valid frame that has intrinsics and no `measured_pose`.
    fn update_rough_pose(
        &mut self,
        inputs: &AttitudeInputs,
        scores: Option<&ClassScores>,
        measured_pose: Option<CameraPose>,
    ) -> Option<CameraPose> {
        let (motion, camera) = (&inputs.prepared.motion, &inputs.camera.model);
        if let Some(pose) = measured_pose {
            self.visual_filter.set_attitude(
                motion.stamp,
                pose.attitude,
                pose.get_tilt_sigma_rad(),
                motion.is_continuous,
            );
            return None;
        }
        let scores = scores.filter(|_| inputs.camera.is_metric())?;
        let cues = [
            measure_shore_cue(scores, camera, inputs.config.camera_height_m),
            measure_vertical_cue(inputs.prepared.get_resized_image(), scores, camera),
        ];
        let rotation = motion.compute_camera_rotation(camera);
        let (attitude, sigma_rad) = self.visual_filter.update(motion.stamp, rotation, inputs.get_mounting(), &cues)?;
        Some(CameraPose::from_attitude(motion.stamp, attitude, sigma_rad))
    }
}

/// Removes water above the horizon and sky below it, if the IMU contributed to that horizon.
fn constrain_to_horizon(scores: &mut ClassScores, estimate: &PoseEstimate, camera: &Camera, is_calibrated: bool) {
    if estimate.source == AttitudeSource::Image {
        return;
    }
    let attitude = estimate.pose.attitude;
    let nominal_lens_margin_rad =
        NOMINAL_LENS_MARGIN_RAD + NOMINAL_LENS_PITCH_FRACTION * attitude.get_pitch_rad().abs();
    let lens_margin_rad = if is_calibrated { 0.0 } else { nominal_lens_margin_rad };
    let margin_rad =
        HORIZON_MARGIN_SIGMAS * estimate.pose.get_tilt_sigma_rad() + MIN_HORIZON_MARGIN_RAD + lens_margin_rad;
    scores.apply_horizon_constraint(camera, attitude, margin_rad);
}
