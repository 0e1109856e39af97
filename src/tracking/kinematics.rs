//! The metric state of a track: its size, position and velocity, and its closest point of approach.

use nalgebra::Matrix2;

use super::motion_filter::{Angle, MotionFilter, Observer};
use crate::estimation::EgoState;
use crate::geometry::{GroundPlane, Point2};
use crate::perception::detection::{Obstacle, ObstacleClass};
use crate::round_to_thousandths;

/// Acceleration noise in m²/s³. Without odometry, the camera's own acceleration adds to it.
const BUOY_NOISE_DENSITY: f64 = 0.005;
const VESSEL_NOISE_DENSITY: f64 = 0.01;
const EGO_NOISE_DENSITY: f64 = 0.05;
/// The noise of a box at 10 frames a second. More frames are correlated, so each then gets a larger variance.
const INDEPENDENT_INTERVAL_S: f64 = 0.1;
const MIN_BEARING_SIGMA_RAD: f64 = 0.004;
const BEARING_SIGMA_WIDTH_FRACTION: f64 = 0.1;
/// The center of a box that the image's side truncates is far from that of its object.
const TRUNCATED_BEARING_SIGMA_WIDTH_FRACTION: f64 = 1.0;
/// Most of a dip's error lasts for seconds, so the filter cannot average it away, and it is added to the result. It is
/// the attitude's error, plus this fraction of the box's height. The last fraction of it also varies between frames.
const DIP_BIAS_HEIGHT_FRACTION: f64 = 0.1;
const VARYING_BIAS_FRACTION: f64 = 0.6;
/// Waves and loading change the camera's height, and so all ranges, by about this fraction.
const RELATIVE_SCALE_SIGMA: f64 = 0.03;
/// The filter restarts after measurements have been this far from its prediction for this long.
const OUTLIER_SIGMAS: f64 = 3.0;
const MAX_OUTLIER_DURATION_S: f64 = 0.45;
const SIZE_TIME_CONSTANT_S: f64 = 1.0;
/// A velocity is reported once it rests on measurements over this time.
const MIN_VELOCITY_DURATION_S: f64 = 0.5;
/// An object is moving if its speed exceeds both limits.
const MIN_MOVING_SPEED_M_S: f64 = 0.25;
const MIN_MOVING_SIGMAS: f64 = 2.5;
/// Below this relative speed, the closest point of approach is the present position.
const MIN_RELATIVE_SPEED_M_S: f64 = 0.05;

/// The geometry of one frame that has ranges.
#[derive(Clone, Copy)]
pub(super) struct MetricView<'a> {
    pub plane: &'a GroundPlane,
    pub ego: &'a EgoState,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Kinematics {
    filter: MotionFilter,
    size_m: Point2,
    /// The standard deviation of the persistent error, as a fraction of the range.
    relative_bias_sigma: f64,
    observed_duration_s: f64,
    outlier_duration_s: f64,
}

impl Kinematics {
    /// `None` if `obstacle` has no range.
    pub fn create(obstacle: &Obstacle, view: MetricView) -> Option<Self> {
        let measurement = BoxMeasurement::new(obstacle, view.plane, INDEPENDENT_INTERVAL_S);
        let filter = MotionFilter::new(&create_observer(view), measurement.bearing, measurement.dip?);
        let size_m = measurement.compute_size_m(obstacle.range_m?, view.plane.height_m);
        let relative_bias_sigma = measurement.compute_relative_bias_sigma(&create_observer(view), obstacle.range_m?);
        Some(Self { filter, size_m, relative_bias_sigma, observed_duration_s: 0.0, outlier_duration_s: 0.0 })
    }

    pub fn predict(&mut self, interval_s: f64, class: ObstacleClass, ego: &EgoState) {
        let object_density = if class == ObstacleClass::Buoy { BUOY_NOISE_DENSITY } else { VESSEL_NOISE_DENSITY };
        let ego_density = if ego.world_frame.is_some() { 0.0 } else { EGO_NOISE_DENSITY };
        self.filter.predict(interval_s, object_density + ego_density);
    }

    /// Adds an observation. Returns `None` if the filter has diverged and `obstacle` cannot restart it.
    pub fn update(mut self, obstacle: &Obstacle, view: MetricView, interval_s: f64) -> Option<Self> {
        let (observer, measurement) = (create_observer(view), BoxMeasurement::new(obstacle, view.plane, interval_s));
        let prediction = self.filter;
        let bearing_sigmas = self.filter.update_bearing(&observer, measurement.bearing);
        let dip_sigmas = measurement.dip.map_or_default(|dip| self.filter.update_dip(&observer, dip));
        let is_outlier = bearing_sigmas.max(dip_sigmas) > OUTLIER_SIGMAS;
        self.outlier_duration_s = if is_outlier { self.outlier_duration_s + interval_s } else { 0.0 };
        if self.outlier_duration_s > MAX_OUTLIER_DURATION_S {
            let restarted = Self::create(obstacle, view)?;
            return Some(Self {
                filter: restarted.filter.with_velocity_of(&prediction),
                observed_duration_s: self.observed_duration_s,
                ..restarted
            });
        }
        self.observed_duration_s += interval_s;
        let range_m = self.compute_offset_m(view.ego).norm();
        self.relative_bias_sigma = measurement.compute_relative_bias_sigma(&observer, range_m);
        let size_m = measurement.compute_size_m(range_m, view.plane.height_m);
        let weight = interval_s / (self.observed_duration_s.min(SIZE_TIME_CONSTANT_S) + INDEPENDENT_INTERVAL_S);
        let mean_size_m = self.size_m.lerp(&size_m, weight.min(1.0));
        self.size_m = if measurement.is_truncated { mean_size_m.sup(&self.size_m) } else { mean_size_m };
        Some(self)
    }

    /// Keeps an object that is not known to move at its position while it is not observed.
    pub fn hold_if_static(&mut self, ego: &EgoState) {
        if ego.world_frame.is_some() && !self.is_moving() {
            self.filter.stop();
        }
    }

    pub fn is_moving(&self) -> bool {
        let velocity_m_s = self.filter.get_velocity_m_s();
        let information = self.filter.get_velocity_covariance().try_inverse().unwrap_or_default();
        velocity_m_s.norm() > MIN_MOVING_SPEED_M_S
            && velocity_m_s.dot(&(information * velocity_m_s)) > MIN_MOVING_SIGMAS.powi(2)
    }

    /// The position in the level frame.
    pub fn compute_offset_m(&self, ego: &EgoState) -> Point2 {
        ego.tracking_from_level.inverse_transform_point(&self.filter.get_position_m().into()).coords
    }

    /// An error of the range scales the offset from the camera, and with it the relative velocity.
    fn compute_bias_covariance(&self, vector: Point2) -> Matrix2<f64> {
        self.relative_bias_sigma.powi(2) * vector * vector.transpose()
    }

    /// Sets the metric fields of `obstacle`, but a range only if it has one.
    pub fn write_to(&self, obstacle: &mut Obstacle, ego: &EgoState) {
        let offset_m = self.filter.get_position_m() - ego.get_position_m();
        let position_covariance = self.filter.get_position_covariance() + self.compute_bias_covariance(offset_m);
        if obstacle.range_m.is_some() {
            let outward = offset_m.normalize();
            obstacle.range_m = Some(round_to_thousandths(offset_m.norm()));
            obstacle.range_sigma_m = Some(round_to_thousandths(outward.dot(&(position_covariance * outward)).sqrt()));
        }
        let output_from_tracking = ego.get_output_from_tracking();
        let rotation = output_from_tracking.rotation.to_rotation_matrix();
        let convert_covariance = |covariance: Matrix2<f64>| {
            let rotated = rotation * covariance * rotation.transpose();
            [rotated.m11, rotated.m12, rotated.m22].map(round_variance)
        };
        obstacle.size_m = Some(round_vector(self.size_m));
        obstacle.position_m =
            Some(round_vector(output_from_tracking.transform_point(&self.filter.get_position_m().into()).coords));
        obstacle.position_covariance = Some(convert_covariance(position_covariance));
        if self.observed_duration_s >= MIN_VELOCITY_DURATION_S {
            let relative_velocity_m_s = self.filter.get_velocity_m_s() - ego.velocity_m_s;
            let velocity_covariance =
                self.filter.get_velocity_covariance() + self.compute_bias_covariance(relative_velocity_m_s);
            let [cpa_m, tcpa_s] = compute_closest_approach(offset_m, relative_velocity_m_s).map(round_to_thousandths);
            obstacle.velocity_m_s = Some(round_vector(rotation * self.filter.get_velocity_m_s()));
            obstacle.velocity_covariance = Some(convert_covariance(velocity_covariance));
            (obstacle.cpa_m, obstacle.tcpa_s) = (Some(cpa_m), Some(tcpa_s));
        }
    }
}

/// The angles of an obstacle's box.
struct BoxMeasurement {
    bearing: Angle,
    /// `None` if the obstacle has no range.
    dip: Option<Angle>,
    dip_bias_sigma_rad: f64,
    width_rad: f64,
    top_dip_rad: f64,
    is_truncated: bool,
}

impl BoxMeasurement {
    fn new(obstacle: &Obstacle, plane: &GroundPlane, interval_s: f64) -> Self {
        let ([left, top, width, _], [center_x, center_y]) = (obstacle.box_px, obstacle.get_center_px());
        let [left_rad, right_rad] = [left, left + width].map(|x| plane.compute_bearing_rad([x - 0.5, center_y]));
        let [dip_rad, top_dip_rad] =
            [obstacle.contact_px, [center_x, top - 0.5]].map(|pixel| plane.compute_dip_rad(pixel));
        let width_rad = (left_rad - right_rad).abs();
        let is_truncated = left <= 1.0 || left + width >= f64::from(plane.camera.size.0) - 1.0;
        let width_fraction =
            if is_truncated { TRUNCATED_BEARING_SIGMA_WIDTH_FRACTION } else { BEARING_SIGMA_WIDTH_FRACTION };
        let correlation_factor = (INDEPENDENT_INTERVAL_S / interval_s.max(1e-3)).max(1.0).sqrt();
        let create_angle = |value_rad, sigma_rad: f64| Angle { value_rad, sigma_rad: correlation_factor * sigma_rad };
        let dip_bias_sigma_rad = plane.get_dip_sigma_rad().hypot(DIP_BIAS_HEIGHT_FRACTION * (dip_rad - top_dip_rad));
        let dip_sigma_rad = VARYING_BIAS_FRACTION * dip_bias_sigma_rad;
        Self {
            bearing: create_angle(
                left_rad.midpoint(right_rad),
                MIN_BEARING_SIGMA_RAD.hypot(width_fraction * width_rad),
            ),
            dip: obstacle.range_m.map(|_| create_angle(dip_rad, dip_sigma_rad)),
            dip_bias_sigma_rad,
            width_rad,
            top_dip_rad,
            is_truncated: is_truncated || obstacle.range_m.is_none(),
        }
    }

    fn compute_relative_bias_sigma(&self, observer: &Observer, range_m: f64) -> f64 {
        let range_m = range_m.max(observer.height_m);
        RELATIVE_SCALE_SIGMA.hypot(self.dip_bias_sigma_rad * observer.compute_range_sensitivity_m(range_m) / range_m)
    }

    fn compute_size_m(&self, range_m: f64, camera_height_m: f64) -> Point2 {
        let height_m = camera_height_m - range_m * self.top_dip_rad.tan();
        Point2::new(2.0 * range_m * (self.width_rad / 2.0).sin(), height_m.max(0.0))
    }
}

fn create_observer(MetricView { plane, ego }: MetricView) -> Observer {
    Observer { tracking_from_level: ego.tracking_from_level, height_m: plane.height_m }
}

/// Returns the distance at the closest point of approach, and the time until it.
fn compute_closest_approach(offset_m: Point2, relative_velocity_m_s: Point2) -> [f64; 2] {
    let speed_m_s = relative_velocity_m_s.norm();
    let time_s = if speed_m_s < MIN_RELATIVE_SPEED_M_S {
        0.0
    } else {
        -offset_m.dot(&relative_velocity_m_s) / speed_m_s.powi(2)
    };
    [(offset_m + relative_velocity_m_s * time_s).norm(), time_s]
}

fn round_vector(vector: Point2) -> [f64; 2] {
    vector.map(round_to_thousandths).into()
}

/// A variance needs twice the decimals of its unit.
fn round_variance(variance: f64) -> f64 {
    (variance * 1e6).round() / 1e6
}
