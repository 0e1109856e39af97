//! A laser scan computed from a mask.

use image::GrayImage;
use serde::ser::SerializeStruct;
use serde::{Serialize, Serializer};

use super::Occupancy;
use super::beam::{Beam, BeamResult, BeamTracer};
use crate::geometry::{GroundPlane, Point2};
use crate::round_to_thousandths;

/// That of a typical planar lidar.
const BEAM_SPACING_DEG: f64 = 0.25;
const RANGE_RESOLUTION_M: f64 = 0.001;
/// The outer beams of a rolling camera enter the view late. Beyond this multiple of the usual range, they are unknown
/// instead of extending the blind zone of all beams.
const MAX_OUTER_BLIND_RANGE_RATIO: f64 = 2.0;
/// The same limit for the central third of the beams, which a bow can cover, as a fraction of the maximum range.
const MAX_BLIND_RANGE_FRACTION: f64 = 0.5;

/// The ranges of the first obstacle on evenly spaced bearings, as in `sensor_msgs/LaserScan`.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The rightmost bearing. Bearings increase to the left.
    pub first_bearing_rad: f64,
    /// The step between bearings.
    pub spacing_rad: f64,
    /// The end of the blind zone, or the range of the nearest obstacle if that is nearer.
    pub min_range_m: f64,
    /// See [`GroundPlane::get_max_range_m`].
    pub max_range_m: f64,
    /// Infinite where the plane is free from `min_range_m` to `max_range_m`, and NaN where that is unknown. An obstacle
    /// whose contact is hidden has the smallest range at which it can be.
    pub ranges_m: Vec<f32>,
}

impl Scan {
    /// The leftmost bearing.
    pub fn get_last_bearing_rad(&self) -> f64 {
        self.first_bearing_rad + self.spacing_rad * (self.ranges_m.len() - 1) as f64
    }
}

/// The fields have the names of `sensor_msgs/LaserScan`. JSON has no infinity or NaN, so those become "inf" and null.
impl Serialize for Scan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        #[serde(untagged)]
        enum Range {
            Number(f32),
            Text(&'static str),
        }
        let convert_range = |&range_m: &f32| match range_m {
            f32::INFINITY => Some(Range::Text("inf")),
            _ => (!range_m.is_nan()).then_some(Range::Number(range_m)),
        };
        let mut fields = serializer.serialize_struct("Scan", 6)?;
        fields.serialize_field("angle_min", &(self.first_bearing_rad as f32))?;
        fields.serialize_field("angle_max", &(self.get_last_bearing_rad() as f32))?;
        fields.serialize_field("angle_increment", &(self.spacing_rad as f32))?;
        fields.serialize_field("range_min", &(self.min_range_m as f32))?;
        fields.serialize_field("range_max", &(self.max_range_m as f32))?;
        fields.serialize_field("ranges", &self.ranges_m.iter().map(convert_range).collect::<Vec<_>>())?;
        fields.end()
    }
}

/// What a mask shows along each bearing of a scan.
pub struct BeamFan {
    pub(super) first_bearing_rad: f64,
    pub(super) spacing_rad: f64,
    pub(super) max_range_m: f64,
    pub(super) beams: Vec<Beam>,
}

impl BeamFan {
    /// Traces each bearing in the field of view outward, until `classify` finds a mask value that is not free.
    ///
    /// `dip_margin_rad` is the part of the attitude's error that the plane's maximum range does not allow for.
    pub fn trace(
        plane: &GroundPlane,
        mask: &GrayImage,
        classify: impl Fn(u8) -> Occupancy,
        dip_margin_rad: f64,
    ) -> Self {
        let tracer = BeamTracer::new(plane, mask, classify, dip_margin_rad);
        let spacing_rad = BEAM_SPACING_DEG.to_radians();
        let max_beam_index = tracer.count_beams_per_side(spacing_rad);
        let trace_beam = |beam_index: i32| tracer.trace_beam(f64::from(beam_index) * spacing_rad);
        Self {
            first_bearing_rad: -f64::from(max_beam_index) * spacing_rad,
            spacing_rad,
            max_range_m: plane.get_max_range_m(),
            beams: (-max_beam_index..=max_beam_index).map(trace_beam).collect(),
        }
    }

    /// Creates the scan, in which no beam is free over a part of the plane that is not visible.
    pub fn to_scan(&self) -> Scan {
        let obstacle_ranges_m = self.beams.iter().filter_map(|beam| self.get_obstacle_range_m(beam));
        let min_range_m = obstacle_ranges_m.fold(self.compute_blind_range_m(), f64::min);
        let get_range_m = |beam: &Beam| match beam {
            Beam { result: BeamResult::Free, free_span_m: Some((start_m, _)) } if *start_m <= min_range_m => {
                f32::INFINITY
            }
            _ => self.get_obstacle_range_m(beam).map_or(f32::NAN, |range_m| range_m as f32),
        };
        let Self { first_bearing_rad, spacing_rad, max_range_m, .. } = *self;
        Scan {
            first_bearing_rad,
            spacing_rad,
            min_range_m,
            max_range_m,
            ranges_m: self.beams.iter().map(get_range_m).collect(),
        }
    }

    /// The beams within `half_width_rad` of a position in the level frame. `None` unless all of them are in the fan.
    pub(super) fn select_beams(&self, position_m: Point2, half_width_rad: f64) -> Option<&[Beam]> {
        let bearing_rad = f64::from((position_m.y as f32).atan2(position_m.x as f32));
        let [first, last] = [-half_width_rad, half_width_rad]
            .map(|offset_rad| (bearing_rad + offset_rad - self.first_bearing_rad) / self.spacing_rad + 0.5);
        self.beams.get(first as usize..=last as usize).filter(|_| first >= 0.0)
    }

    fn get_obstacle_range_m(&self, beam: &Beam) -> Option<f64> {
        let (BeamResult::Obstacle { range_m } | BeamResult::HiddenContact { min_range_m: range_m, .. }) = beam.result
        else {
            return None;
        };
        // Nav2 discards a return at exactly the maximum range.
        (range_m < self.max_range_m + RANGE_RESOLUTION_M)
            .then(|| round_to_thousandths(range_m.min(self.max_range_m - RANGE_RESOLUTION_M)))
    }

    /// The range from which nearly all beams are in view.
    fn compute_blind_range_m(&self) -> f64 {
        let get_start_m = |beam: &Beam| beam.free_span_m.map(|(start_m, _)| start_m);
        let mut starts_m: Vec<f64> = self.beams.iter().filter_map(get_start_m).collect();
        starts_m.sort_by(f64::total_cmp);
        let Some(&median_m) = starts_m.get(starts_m.len() / 2) else { return 0.0 };
        let central_beams = &self.beams[self.beams.len() / 3..2 * self.beams.len() / 3];
        let central_starts_m = central_beams
            .iter()
            .filter_map(get_start_m)
            .filter(|&start_m| start_m <= MAX_BLIND_RANGE_FRACTION * self.max_range_m);
        let usual_starts_m = starts_m.into_iter().filter(|&start_m| start_m <= MAX_OUTER_BLIND_RANGE_RATIO * median_m);
        usual_starts_m.chain(central_starts_m).fold(0.0, f64::max).min(self.max_range_m)
    }
}

/// Computes the scan of a mask whose attitude has the plane's usual error.
pub fn compute_scan(plane: &GroundPlane, mask: &GrayImage, classify: impl Fn(u8) -> Occupancy) -> Scan {
    BeamFan::trace(plane, mask, classify, 0.0).to_scan()
}
