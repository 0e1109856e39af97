//! An extended Kalman filter for the position and the velocity of an object on the water.
//!
//! It measures the bearing and the dip of the waterline. The dip is nearly proportional to the inverse range, so its
//! error is about normal.

use nalgebra::{Matrix2, Matrix4, Matrix4x2, RowVector4, Vector4};

use crate::geometry::{PlanarPose, Point2, wrap_angle_rad};

/// The state is the position, followed by the velocity.
const POSITION_INDEX: usize = 0;
const VELOCITY_INDEX: usize = 2;
/// The prior of the velocity, which covers most traffic near a small boat.
const INITIAL_VELOCITY_SIGMA_M_S: f64 = 1.5;
/// A restart is usually due to a wrong box, and seldom to a maneuver.
const RESTART_VELOCITY_SIGMA_M_S: f64 = 0.2;
/// A larger innovation, in standard deviations, gets a smaller weight, as in Huber's loss.
const HUBER_THRESHOLD_SIGMAS: f64 = 1.5;
/// The limit for a waterline that is nearer than predicted, since a reflection in the mask has that effect.
const NEARER_HUBER_THRESHOLD_SIGMAS: f64 = 0.8;
/// Keeps the Jacobians finite for an object that is predicted under the camera.
const MIN_RANGE_M: f64 = 0.1;

/// An angle, with the standard deviation of its independent noise.
#[derive(Clone, Copy, Debug)]
pub(super) struct Angle {
    pub value_rad: f64,
    pub sigma_rad: f64,
}

/// The position of the camera that measures the angles.
#[derive(Clone, Copy, Debug)]
pub(super) struct Observer {
    pub tracking_from_level: PlanarPose,
    pub height_m: f64,
}

impl Observer {
    /// The change of the range per radian of dip, at `range_m`.
    pub fn compute_range_sensitivity_m(&self, range_m: f64) -> f64 {
        (range_m.powi(2) + self.height_m.powi(2)) / self.height_m
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct MotionFilter {
    state: Vector4<f64>,
    covariance: Matrix4<f64>,
}

impl MotionFilter {
    pub fn new(observer: &Observer, bearing: Angle, dip: Angle) -> Self {
        let range_m = observer.height_m / dip.value_rad.tan();
        let tracking_from_beam = observer.tracking_from_level * PlanarPose::rotation(bearing.value_rad);
        let [outward, lateral] = [Point2::x(), Point2::y()].map(|axis| tracking_from_beam.rotation * axis);
        let create_state = |position_m: Point2| Vector4::new(position_m.x, position_m.y, 0.0, 0.0);
        // Each column is the effect of one independent error.
        let errors = Matrix4x2::from_columns(&[
            create_state(outward * observer.compute_range_sensitivity_m(range_m) * dip.sigma_rad),
            create_state(lateral * range_m * bearing.sigma_rad),
        ]);
        let velocity_variances = Vector4::new(0.0, 0.0, 1.0, 1.0) * INITIAL_VELOCITY_SIGMA_M_S.powi(2);
        Self {
            state: create_state(tracking_from_beam.translation.vector + outward * range_m),
            covariance: errors * errors.transpose() + Matrix4::from_diagonal(&velocity_variances),
        }
    }

    /// Takes the velocity of `previous`, whose position has turned out wrong, with a larger variance.
    pub fn with_velocity_of(mut self, previous: &Self) -> Self {
        let covariance = previous.get_velocity_covariance() + Matrix2::identity() * RESTART_VELOCITY_SIGMA_M_S.powi(2);
        self.state.fixed_rows_mut::<2>(VELOCITY_INDEX).copy_from(&previous.get_velocity_m_s());
        self.covariance.fixed_view_mut::<2, 2>(VELOCITY_INDEX, VELOCITY_INDEX).copy_from(&covariance);
        self
    }

    /// Advances by `interval_s` at constant velocity, with white acceleration noise of `noise_density_m2_s3`.
    pub fn predict(&mut self, interval_s: f64, noise_density_m2_s3: f64) {
        let expand_to_both_axes = |matrix: Matrix2<f64>| matrix.kronecker(&Matrix2::identity());
        let transition = expand_to_both_axes(Matrix2::new(1.0, interval_s, 0.0, 1.0));
        let unit_noise = Matrix2::new(interval_s.powi(2) / 3.0, interval_s / 2.0, interval_s / 2.0, 1.0) * interval_s;
        self.state = transition * self.state;
        self.covariance = transition * self.covariance * transition.transpose()
            + expand_to_both_axes(unit_noise * noise_density_m2_s3);
    }

    /// Returns the innovation in standard deviations.
    pub fn update_bearing(&mut self, observer: &Observer, bearing: Angle) -> f64 {
        let offset_m = self.get_position_m() - observer.tracking_from_level.translation.vector;
        let predicted_rad = offset_m.y.atan2(offset_m.x) - observer.tracking_from_level.rotation.angle();
        let gradient = Point2::new(-offset_m.y, offset_m.x) / offset_m.norm().max(MIN_RANGE_M).powi(2);
        self.apply_innovation(
            wrap_angle_rad(bearing.value_rad - predicted_rad),
            gradient,
            bearing.sigma_rad,
            HUBER_THRESHOLD_SIGMAS,
        )
    }

    /// Returns the innovation in standard deviations.
    pub fn update_dip(&mut self, observer: &Observer, dip: Angle) -> f64 {
        let offset_m = self.get_position_m() - observer.tracking_from_level.translation.vector;
        let range_m = offset_m.norm().max(MIN_RANGE_M);
        let innovation_rad = dip.value_rad - observer.height_m.atan2(range_m);
        let gradient = -offset_m / range_m / observer.compute_range_sensitivity_m(range_m);
        let threshold_sigmas =
            if innovation_rad > 0.0 { NEARER_HUBER_THRESHOLD_SIGMAS } else { HUBER_THRESHOLD_SIGMAS };
        self.apply_innovation(innovation_rad, gradient, dip.sigma_rad, threshold_sigmas)
    }

    /// Sets the velocity to zero and keeps its covariance, so that its noise does not move an unobserved object.
    pub fn stop(&mut self) {
        self.state.fixed_rows_mut::<2>(VELOCITY_INDEX).fill(0.0);
    }

    pub fn get_position_m(&self) -> Point2 {
        self.state.fixed_rows::<2>(POSITION_INDEX).into()
    }

    pub fn get_velocity_m_s(&self) -> Point2 {
        self.state.fixed_rows::<2>(VELOCITY_INDEX).into()
    }

    pub fn get_position_covariance(&self) -> Matrix2<f64> {
        self.covariance.fixed_view::<2, 2>(POSITION_INDEX, POSITION_INDEX).into()
    }

    pub fn get_velocity_covariance(&self) -> Matrix2<f64> {
        self.covariance.fixed_view::<2, 2>(VELOCITY_INDEX, VELOCITY_INDEX).into()
    }

    /// `gradient` is that of the measurement with respect to the position.
    fn apply_innovation(&mut self, innovation: f64, gradient: Point2, sigma: f64, huber_threshold_sigmas: f64) -> f64 {
        let jacobian = RowVector4::new(gradient.x, gradient.y, 0.0, 0.0);
        let cross_covariance = self.covariance * jacobian.transpose();
        let variance = (jacobian * cross_covariance).x + sigma.powi(2);
        let innovation_sigmas = innovation.abs() / variance.sqrt();
        let gain = cross_covariance / (variance * (innovation_sigmas / huber_threshold_sigmas).max(1.0));
        self.state += gain * innovation;
        self.covariance -= gain * cross_covariance.transpose();
        innovation_sigmas
    }
}
