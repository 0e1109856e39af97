//! Converts a laser scan to `OBSTACLE_DISTANCE`, whose sectors run clockwise around the boat's origin.

use std::f64::consts::{FRAC_PI_2, TAU};

use super::dialect::{MavDistanceSensor, MavFrame, OBSTACLE_DISTANCE_DATA};
use crate::geometry::{PlanarPose, Point2};
use crate::io::messages::types::LaserScan;

const SECTOR_COUNT: usize = 72;
const UNKNOWN_CM: u16 = u16::MAX;
/// ArduPilot discards a distance of zero, and any below the message's `min_distance`.
const MIN_DISTANCE_CM: u16 = 1;
/// A free sector holds `max_distance + 1`, which must differ from [`UNKNOWN_CM`].
const MAX_DISTANCE_CM: u16 = UNKNOWN_CM - 2;
/// The distance from the boat's origin of a return that would otherwise lie at or behind it.
const MIN_CLEARANCE_M: f64 = 0.1;

/// What a beam or a sector holds. Of several beams, the smallest decides their sector.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Beam {
    /// An obstacle at this range, in meters.
    Return(f64),
    Unknown,
    Free,
}

/// Lists the beams of a scan, each with its direction in the boat's frame.
pub fn list_beams(scan: &LaserScan, base_from_scan: &PlanarPose) -> impl Iterator<Item = (Point2, Beam)> {
    let first_bearing_rad = base_from_scan.rotation.angle() + f64::from(scan.angle_min);
    scan.ranges.iter().enumerate().map(move |(index, &range_m)| {
        let (sine, cosine) = (first_bearing_rad + index as f64 * f64::from(scan.angle_increment)).sin_cos();
        // A return below `range_min` is kept: it is the most dangerous one.
        let beam = match range_m {
            f32::INFINITY => Beam::Free,
            f32::NEG_INFINITY => Beam::Return(0.0),
            _ if range_m > 0.0 && range_m <= scan.range_max => Beam::Return(range_m.into()),
            _ => Beam::Unknown,
        };
        (Point2::new(cosine, sine), beam)
    })
}

/// Creates the message for a scan whose frame has the pose `base_from_scan` on the boat.
pub fn create_obstacle_distance(scan: &LaserScan, base_from_scan: &PlanarPose) -> OBSTACLE_DISTANCE_DATA {
    let scan_span_rad = f64::from(scan.angle_increment) * scan.ranges.len().saturating_sub(1) as f64;
    let center_rad = base_from_scan.rotation.angle() + f64::from(scan.angle_min) + scan_span_rad / 2.0;
    // Seen from the boat's origin, a point lies up to 45 degrees from its beam's direction. See `locate_return`.
    let span_rad = (scan_span_rad.abs() + FRAC_PI_2).min(TAU);
    let width_rad = span_rad / SECTOR_COUNT as f64;
    let left_edge_rad = center_rad + span_rad / 2.0;

    let origin_m = base_from_scan.translation.vector;
    let max_range_m = f64::from(scan.range_max);
    let mut sectors = [None; SECTOR_COUNT];
    for (direction, beam) in list_beams(scan, base_from_scan) {
        let range_m = if let Beam::Return(range_m) = beam { range_m } else { max_range_m };
        let point_m = locate_return(origin_m, direction, range_m);
        let beam = if matches!(beam, Beam::Return(_)) { Beam::Return(point_m.norm()) } else { beam };
        let clockwise_rad = (left_edge_rad - point_m.y.atan2(point_m.x)).rem_euclid(TAU);
        let sector = &mut sectors[((clockwise_rad / width_rad) as usize).min(SECTOR_COUNT - 1)];
        *sector = sector.filter(|&previous| previous < beam).or(Some(beam));
    }

    let max_distance = convert_to_cm(max_range_m + origin_m.norm());
    let distances = sectors.map(|sector| match sector {
        Some(Beam::Return(range_m)) => convert_to_cm(range_m).min(max_distance),
        Some(Beam::Free) => max_distance + 1,
        Some(Beam::Unknown) | None => UNKNOWN_CM,
    });
    OBSTACLE_DISTANCE_DATA {
        distances,
        max_distance,
        increment_f: width_rad.to_degrees() as f32,
        angle_offset: (width_rad / 2.0 - left_edge_rad).to_degrees() as f32,
        ..create_unknown_sectors()
    }
}

/// Creates a message in which every direction is unknown.
pub fn create_unknown_sectors() -> OBSTACLE_DISTANCE_DATA {
    OBSTACLE_DISTANCE_DATA {
        distances: [UNKNOWN_CM; SECTOR_COUNT],
        min_distance: MIN_DISTANCE_CM,
        max_distance: MAX_DISTANCE_CM,
        sensor_type: MavDistanceSensor::MAV_DISTANCE_SENSOR_UNKNOWN,
        increment_f: 360.0 / SECTOR_COUNT as f32,
        frame: MavFrame::MAV_FRAME_BODY_FRD,
        ..Default::default()
    }
}

/// The position on the boat of a return. One that is beside or behind the boat's origin is moved along its beam until
/// it is within 45 degrees of the beam's direction.
///
/// An obstacle whose waterline is hidden is reported just before the lens. If the camera is aft of the origin, or the
/// boat has moved since, the autopilot would otherwise take it to be astern, and drive on.
fn locate_return(origin_m: Point2, direction: Point2, range_m: f64) -> Point2 {
    let min_range_m = origin_m.perp(&direction).abs().max(MIN_CLEARANCE_M) - origin_m.dot(&direction);
    origin_m + direction * range_m.max(min_range_m)
}

fn convert_to_cm(distance_m: f64) -> u16 {
    ((distance_m * 100.0).round() as u16).clamp(MIN_DISTANCE_CM, MAX_DISTANCE_CM)
}
