//! A rough attitude for a camera that has neither an IMU nor a view of the horizon.
//!
//! Each frame's cues are fused with the camera's usual attitude, and the image's motion carries the result to the next
//! frame. The cues' errors last for seconds, so averaging over frames smooths the attitude without reducing its variance.

use nalgebra::{Matrix2, Vector2};

use crate::geometry::{Attitude, Rotation, Vector};
use crate::time::Stamp;

/// How far a boat in sheltered water rocks around a known mounting.
const ROCKING_SIGMA_RAD: f64 = 3f64.to_radians();
/// How far an unknown mounting is from level, in roll and in pitch.
const UNKNOWN_MOUNTING_SIGMAS_RAD: Vector2<f64> = Vector2::new(8f64.to_radians(), 10f64.to_radians());
/// The usual attitude is learned over about this time, from estimates that are better than [`ROCKING_SIGMA_RAD`].
const MOUNTING_TIME_CONSTANT_S: f64 = 20.0;
/// It replaces the unknown mounting after a few periods of rocking.
const MIN_MOUNTING_DURATION_S: f64 = 5.0;
/// The time over which the cues correct the attitude that the image's motion predicts.
const CORRECTION_TIME_CONSTANT_S: f64 = 0.5;
/// The drift of that prediction, mostly from the parallax of near objects.
const DRIFT_RAD2_S: f64 = 1f64.to_radians() * 1f64.to_radians();
/// A measurement's weight is halved at this many standard deviations. The scale starts wide, to find the global minimum.
const CAUCHY_SCALES: [f64; 6] = [16.0, 8.0, 4.0, 2.0, 1.5, 1.5];
/// A larger error in roll or pitch makes ranges useless.
const MAX_SIGMA_RAD: f64 = 4f64.to_radians();

/// A measurement of the sine of a direction's elevation.
#[derive(Clone, Copy, Debug)]
pub struct ElevationMeasurement {
    /// A unit vector in the optical frame.
    pub direction: Vector,
    /// The measured sine.
    pub sine: f64,
    /// Its standard deviation.
    pub sigma: f64,
}

/// Measurements that share an error, which no number of them reduces.
#[derive(Clone, Debug)]
pub struct TiltCue {
    /// The measurements, of which many can be outliers.
    pub measurements: Vec<ElevationMeasurement>,
    /// Together, they have at most the weight of this many of the best.
    pub max_effective_count: f64,
}

/// Roll and pitch, with their variances.
#[derive(Clone, Copy)]
struct Tilt {
    angles_rad: Vector2<f64>,
    variances_rad2: Vector2<f64>,
}

impl Tilt {
    fn new(attitude: Attitude, sigma_rad: f64) -> Self {
        let angles_rad = Vector2::new(attitude.get_roll_rad(), attitude.get_pitch_rad());
        Self { angles_rad, variances_rad2: Vector2::repeat(sigma_rad.powi(2)) }
    }

    fn get_attitude(&self) -> Attitude {
        Attitude::from_roll_pitch(self.angles_rad.x, self.angles_rad.y)
    }

    fn get_sigma_rad(&self) -> f64 {
        self.variances_rad2.max().sqrt()
    }
}

/// Estimates roll and pitch from the mounting, from cues in the image, and from the image's motion.
#[derive(Clone, Default)]
pub struct VisualAttitudeFilter {
    latest: Option<(Stamp, Tilt)>,
    mean_angles_rad: Vector2<f64>,
    mean_duration_s: f64,
}

impl VisualAttitudeFilter {
    /// Takes the attitude of a frame from an IMU or from the horizon, to continue from it when they are lost.
    pub fn set_attitude(&mut self, stamp: Stamp, attitude: Attitude, sigma_rad: f64, is_continuous: bool) {
        self.store_tilt(stamp, Tilt::new(attitude, sigma_rad), is_continuous);
    }

    /// Returns the attitude of the next frame and its standard deviation, unless that is too large.
    ///
    /// `current_from_previous` is the camera's rotation since the previous frame, if this frame continues a video.
    pub fn update(
        &mut self,
        stamp: Stamp,
        current_from_previous: Option<Rotation>,
        mounting: Option<Attitude>,
        cues: &[TiltCue],
    ) -> Option<(Attitude, f64)> {
        let mut tilt = fuse_cues(self.get_prior(mounting), cues);
        if let Some(((previous_stamp, previous), rotation)) = self.latest.zip(current_from_previous) {
            let interval_s = stamp.seconds_since(previous_stamp).max(0.0);
            let predicted = Tilt {
                variances_rad2: previous.variances_rad2.add_scalar(DRIFT_RAD2_S * interval_s),
                ..Tilt::new(Attitude { up: rotation * previous.get_attitude().up }, 0.0)
            };
            tilt = blend_tilts(predicted, tilt, interval_s);
        }
        self.store_tilt(stamp, tilt, current_from_previous.is_some());
        (tilt.get_sigma_rad() <= MAX_SIGMA_RAD).then(|| (tilt.get_attitude(), tilt.get_sigma_rad()))
    }

    fn get_prior(&self, mounting: Option<Attitude>) -> Tilt {
        let level = Tilt::new(Attitude::from_roll_pitch(0.0, 0.0), ROCKING_SIGMA_RAD);
        match mounting {
            Some(attitude) => Tilt::new(attitude, ROCKING_SIGMA_RAD),
            None if self.mean_duration_s >= MIN_MOUNTING_DURATION_S => {
                Tilt { angles_rad: self.mean_angles_rad, ..level }
            }
            None => Tilt { variances_rad2: UNKNOWN_MOUNTING_SIGMAS_RAD.map(|sigma_rad| sigma_rad.powi(2)), ..level },
        }
    }

    fn store_tilt(&mut self, stamp: Stamp, tilt: Tilt, is_continuous: bool) {
        if let Some((previous_stamp, _)) = self.latest.replace((stamp, tilt))
            && let interval_s = stamp.seconds_since(previous_stamp)
            && is_continuous
            && interval_s > 0.0
            && tilt.get_sigma_rad() < ROCKING_SIGMA_RAD
        {
            self.mean_duration_s = self.mean_duration_s.min(MOUNTING_TIME_CONSTANT_S) + interval_s;
            self.mean_angles_rad = self.mean_angles_rad.lerp(&tilt.angles_rad, interval_s / self.mean_duration_s);
        }
    }
}

/// The variances are blended like the angles, which is exact for errors that are fully correlated.
fn blend_tilts(predicted: Tilt, measured: Tilt, interval_s: f64) -> Tilt {
    let gains = predicted.variances_rad2.zip_map(&measured.variances_rad2, |predicted_rad2, measured_rad2| {
        predicted_rad2 * interval_s / (predicted_rad2 * interval_s + measured_rad2 * CORRECTION_TIME_CONSTANT_S)
    });
    let blend = |from: Vector2<f64>, to: Vector2<f64>| from + gains.component_mul(&(to - from));
    Tilt {
        angles_rad: blend(predicted.angles_rad, measured.angles_rad),
        variances_rad2: blend(predicted.variances_rad2, measured.variances_rad2),
    }
}

/// Runs iteratively reweighted least squares from `prior`.
fn fuse_cues(prior: Tilt, cues: &[TiltCue]) -> Tilt {
    let prior_information = Matrix2::from_diagonal(&prior.variances_rad2.map(f64::recip));
    CAUCHY_SCALES.into_iter().fold(prior, |tilt, cauchy_scale| {
        let (mut information, mut gradient) =
            (prior_information, prior_information * (prior.angles_rad - tilt.angles_rad));
        for cue in cues {
            let (cue_information, cue_gradient) = build_normal_equations(cue, &tilt, cauchy_scale);
            information += cue_information;
            gradient += cue_gradient;
        }
        information.try_inverse().map_or(tilt, |covariance| Tilt {
            angles_rad: tilt.angles_rad + covariance * gradient,
            variances_rad2: covariance.diagonal(),
        })
    })
}

fn build_normal_equations(cue: &TiltCue, tilt: &Tilt, cauchy_scale: f64) -> (Matrix2<f64>, Vector2<f64>) {
    const STEP_RAD: f64 = 1e-6;
    let up = tilt.get_attitude().up;
    let derivatives = [Vector2::x(), Vector2::y()].map(|axis| {
        (Tilt { angles_rad: tilt.angles_rad + axis * STEP_RAD, ..*tilt }.get_attitude().up - up) / STEP_RAD
    });
    let (mut information, mut gradient) = (Matrix2::zeros(), Vector2::zeros());
    let (mut weight_sum, mut max_weight) = (0.0, 0.0_f64);
    for measurement in &cue.measurements {
        let residual = measurement.sine - measurement.direction.dot(&up);
        let weight = 1.0 / (measurement.sigma.powi(2) + (residual / cauchy_scale).powi(2));
        let jacobian = Vector2::from(derivatives.map(|derivative| measurement.direction.dot(&derivative)));
        information += weight * jacobian * jacobian.transpose();
        gradient += weight * residual * jacobian;
        (weight_sum, max_weight) = (weight_sum + weight, max_weight.max(weight));
    }
    let factor = if weight_sum > 0.0 { (cue.max_effective_count * max_weight / weight_sum).min(1.0) } else { 0.0 };
    (factor * information, factor * gradient)
}
