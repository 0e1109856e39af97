//! The boat's IMU and odometry, with their errors.

use fastrand::Rng;
use nalgebra::{Matrix6, Vector6};

use super::{BoatState, MarineSimulator};
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::{Pose, Rotation, Vector};
use crate::random::{create_indexed_rng, sample_gaussian};
use crate::simulation::{BASE_FRAME, ODOMETRY_FRAME};

/// The rate and the noise of a consumer IMU.
pub(super) const IMU_RATE_HZ: f64 = 100.0;
const GYRO_SIGMA_RAD_S: f64 = 0.005;
const ACCELEROMETER_SIGMA_M_S2: f64 = 0.1;
/// The axis of the IMU's mounting error, which affects both roll and pitch.
const IMU_OFFSET_AXIS: Vector = Vector::new(0.6, 0.8, 0.0);
/// The position error of a satellite receiver changes over about this time.
const POSITION_ERROR_TIME_SCALE_S: f64 = 20.0;
/// Two distant rows of the noise texture give independent errors along x and y.
const POSITION_ERROR_NOISE_ROWS: [f64; 2] = [2.0, 10.0];

impl MarineSimulator {
    /// Measures `state` with the IMU. `sample_index` selects the noise.
    pub(super) fn measure_imu(&self, state: &BoatState, sample_index: u64) -> ImuSample {
        let mut random = create_indexed_rng(!self.config.seed, sample_index);
        let base_from_imu = Rotation::new(IMU_OFFSET_AXIS * self.config.imu_offset_deg.to_radians());
        let orientation_error = Rotation::new(sample_noise(&mut random, self.config.imu_noise_deg.to_radians()));
        ImuSample {
            stamp: state.stamp,
            orientation: (state.world_from_base.rotation * base_from_imu * orientation_error).coords.into(),
            angular_velocity: base_from_imu.inverse() * state.angular_velocity_rad_s
                + sample_noise(&mut random, GYRO_SIGMA_RAD_S),
            acceleration: base_from_imu.inverse() * state.specific_force_m_s2
                + sample_noise(&mut random, ACCELEROMETER_SIGMA_M_S2),
        }
    }

    /// Measures `state` as a satellite receiver with an IMU does: the position has a slowly changing error, and the
    /// attitude has the IMU's noise.
    pub(super) fn measure_odometry(&self, state: &BoatState) -> OdometrySample {
        let mut random = create_indexed_rng(self.config.seed, state.stamp.0 as u64);
        let (sigma_m, sigma_rad) = (self.config.odometry_noise_m, self.config.imu_noise_deg.to_radians());
        let noise_column = state.stamp.to_seconds() / POSITION_ERROR_TIME_SCALE_S;
        let [x_error_m, y_error_m] =
            POSITION_ERROR_NOISE_ROWS.map(|row| sigma_m * f64::from(self.noise.sample_value(noise_column, row)));
        let position_m = state.world_from_base.translation.vector + Vector::new(x_error_m, y_error_m, 0.0);
        let rotation = state.world_from_base.rotation * Rotation::new(sample_noise(&mut random, sigma_rad));
        let sigmas = Vector6::new(sigma_m, sigma_m, 0.0, sigma_rad, sigma_rad, sigma_rad);
        OdometrySample {
            stamp: state.stamp,
            world_frame: ODOMETRY_FRAME.into(),
            base_frame: BASE_FRAME.into(),
            world_from_base: Pose::from_parts(position_m.into(), rotation),
            covariance: Matrix6::from_diagonal(&sigmas.component_mul(&sigmas)),
        }
    }
}

fn sample_noise(random: &mut Rng, sigma: f64) -> Vector {
    Vector::from_fn(|_, _| sigma * sample_gaussian(random))
}
