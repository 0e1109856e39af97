//! Traces a mask outward along one bearing, to find the first obstacle and whether its contact is visible.

use image::GrayImage;

use super::Occupancy;
use crate::geometry::{GroundPlane, Vector};

/// The range of an obstacle whose contact is in the blind zone. REP 117 prescribes -inf, but Nav2 discards that, and
/// ArduPilot discards 0 cm.
pub(super) const BLIND_ZONE_RANGE_M: f64 = 0.1;
/// Samples along a beam are one pixel apart, but at least these steps, which bound the cost.
const MIN_DIP_STEP_RAD: f64 = 2e-4;
const MIN_RELATIVE_DIP_STEP: f64 = 0.01;
/// Nearly vertical, at a range of 7 % of the camera's height.
const MAX_DIP_RAD: f64 = 1.5;
/// An obstacle behind an unknown patch is reported if it is at most this many times as far, which includes the object
/// whose reflection the patch is. The range of a more distant one would declare too much free.
const MAX_HIDDEN_RANGE_RATIO: f64 = 4.0;
/// An edge of the view is lateral if the view extends this much further down at this bearing offset. The ratio makes
/// the sides of the image lateral up to a roll of 26 degrees.
const LATERAL_EDGE_DIP_OFFSET_DEG: f64 = 2.0;
const LATERAL_EDGE_BEARING_OFFSET_DEG: f64 = 1.0;

/// What a mask shows along one bearing.
#[derive(Clone, Copy)]
pub(super) enum BeamResult {
    /// No free sample, and no obstacle with a usable range.
    Unobserved,
    /// Free from the end of the blind zone to the maximum range.
    Free,
    /// Free at first, and then unknown.
    Interrupted,
    /// An obstacle with a visible contact.
    Obstacle { range_m: f64 },
    /// An obstacle whose contact is below the image or behind unknown pixels, somewhere between these ranges.
    HiddenContact { min_range_m: f64, max_range_m: f64 },
}

/// The result of a bearing, and the part of it that is free.
#[derive(Clone, Copy)]
pub(super) struct Beam {
    pub result: BeamResult,
    /// The ranges of the first and the last sample of the nearest free run.
    pub free_span_m: Option<(f64, f64)>,
}

pub(super) struct BeamTracer<'a, F> {
    plane: &'a GroundPlane,
    mask: &'a GrayImage,
    classify: F,
    down: Vector,
    /// The sine and cosine of the dip of each sample, from near to far.
    dips: Vec<(f64, f64)>,
}

impl<'a, F: Fn(u8) -> Occupancy> BeamTracer<'a, F> {
    /// A beam is free only if it is so for `dip_margin_rad` beyond the maximum range, or else up to the horizon.
    pub fn new(plane: &'a GroundPlane, mask: &'a GrayImage, classify: F, dip_margin_rad: f64) -> Self {
        let min_dip_rad = ((plane.height_m / plane.get_max_range_m()).atan() - dip_margin_rad).max(MIN_DIP_STEP_RAD);
        let step_rad = plane.camera.get_pixel_angle_rad().max(MIN_DIP_STEP_RAD);
        let get_next_dip = |dip_rad: &f64| {
            Some(dip_rad + step_rad.max(dip_rad * MIN_RELATIVE_DIP_STEP)).filter(|&next_rad| next_rad < MAX_DIP_RAD)
        };
        let mut dips: Vec<_> = std::iter::successors(Some(min_dip_rad), get_next_dip).map(f64::sin_cos).collect();
        dips.reverse();
        Self { plane, mask, classify, down: plane.optical_from_level * -Vector::z(), dips }
    }

    /// The number of beams on each side of the heading. It is constant while a boat rocks.
    pub fn count_beams_per_side(&self, spacing_rad: f64) -> i32 {
        let camera = self.plane.rotate_upright().1.camera;
        let (width, height) = camera.size;
        let compute_angle_rad = |column| camera.unproject([column, f64::from(height) / 2.0]).z.acos();
        let half_field_of_view_rad = compute_angle_rad(0.0).max(compute_angle_rad(f64::from(width) - 1.0));
        (half_field_of_view_rad / spacing_rad) as i32
    }

    pub fn trace_beam(&self, bearing_rad: f64) -> Beam {
        let outward = self.compute_direction(bearing_rad);
        let samples = self.dips.iter().map(|&dip| (dip, self.classify_ray(&outward, dip)));
        let mut samples = samples.skip_while(|&(_, occupancy)| occupancy == Occupancy::Unknown);
        let Some((first_dip, first_occupancy)) = samples.next() else {
            return Beam { result: BeamResult::Unobserved, free_span_m: None };
        };
        let first_range_m = self.compute_range_m(first_dip);
        if first_occupancy == Occupancy::Occupied {
            let result = match self.is_lateral_edge(bearing_rad, first_dip) {
                true => BeamResult::Unobserved,
                false => BeamResult::HiddenContact {
                    min_range_m: BLIND_ZONE_RANGE_M.min(first_range_m),
                    max_range_m: first_range_m,
                },
            };
            return Beam { result, free_span_m: None };
        }
        let mut last_free_dip = first_dip;
        let end = samples.find(|&(dip, occupancy)| {
            last_free_dip = if occupancy == Occupancy::Free { dip } else { last_free_dip };
            occupancy != Occupancy::Free
        });
        let free_range_m = self.compute_range_m(last_free_dip);
        let result = match end {
            None => BeamResult::Free,
            Some((dip, Occupancy::Occupied)) => BeamResult::Obstacle { range_m: self.compute_range_m(dip) },
            Some(_) => self.trace_past_unknown(free_range_m, samples),
        };
        Beam { result, free_span_m: Some((first_range_m, free_range_m)) }
    }

    /// Continues a beam that is free only up to `free_range_m`, so that an unknown patch does not hide an obstacle behind it.
    fn trace_past_unknown(
        &self,
        free_range_m: f64,
        samples: impl Iterator<Item = ((f64, f64), Occupancy)>,
    ) -> BeamResult {
        let (mut min_range_m, mut previous) = (free_range_m, Occupancy::Unknown);
        for (dip, occupancy) in samples {
            let range_m = self.compute_range_m(dip);
            match (previous, occupancy) {
                _ if min_range_m > MAX_HIDDEN_RANGE_RATIO * free_range_m => break,
                (Occupancy::Free, Occupancy::Occupied) => return BeamResult::Obstacle { range_m },
                (_, Occupancy::Occupied) => return BeamResult::HiddenContact { min_range_m, max_range_m: range_m },
                (_, Occupancy::Free) => min_range_m = range_m,
                (_, Occupancy::Unknown) => {}
            }
            previous = occupancy;
        }
        BeamResult::Interrupted
    }

    fn compute_range_m(&self, (sin, cos): (f64, f64)) -> f64 {
        self.plane.height_m * cos / sin
    }

    /// Whether a beam enters the view from the side, as the outer beams of a rolling boat do. An obstacle there is cut
    /// off laterally, and the neighboring beams measure it.
    fn is_lateral_edge(&self, bearing_rad: f64, (sin, cos): (f64, f64)) -> bool {
        let lower_dip = (sin.atan2(cos) + LATERAL_EDGE_DIP_OFFSET_DEG.to_radians()).sin_cos();
        let offset_rad = LATERAL_EDGE_BEARING_OFFSET_DEG.to_radians();
        let is_known =
            |neighbor_rad| self.classify_ray(&self.compute_direction(neighbor_rad), lower_dip) != Occupancy::Unknown;
        is_known(bearing_rad - offset_rad) || is_known(bearing_rad + offset_rad)
    }

    /// The horizontal unit vector of a bearing, in the optical frame.
    fn compute_direction(&self, bearing_rad: f64) -> Vector {
        let (sin, cos) = bearing_rad.sin_cos();
        self.plane.optical_from_level * Vector::new(cos, sin, 0.0)
    }

    #[inline]
    fn classify_ray(&self, outward: &Vector, (sin, cos): (f64, f64)) -> Occupancy {
        let label = self.plane.sample_mask_along_ray(self.mask, &(outward * cos + self.down * sin));
        label.map_or(Occupancy::Unknown, &self.classify)
    }
}
