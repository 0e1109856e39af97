//! The true objects and the true scan of one view.

use std::collections::BTreeMap;

use nalgebra::Point3;

use super::SimulatedObstacle;
use super::bearing_index::BearingIndex;
use crate::geometry::{PlanarPose, Point2, Pose, Vector};
use crate::io::formats::frame_truth::{FrameTruth, TrueObject, TrueScan};
use crate::round_to_thousandths;
use crate::simulation::SimulatedCamera;

/// That of the scan of `horizon_node`.
const BEAM_SPACING_DEG: f64 = 0.25;
/// The true scan is wider than the image by this angle, because a rolling camera sees a little more.
const SCAN_MARGIN_DEG: f64 = 3.0;
/// A beam is in view from this multiple of the camera's height, which is just beyond the default blind zone.
const VIEW_START_HEIGHT_RATIO: f64 = 3.0;
/// Stands for the horizon at the end of an open beam.
const OPEN_BEAM_RANGE_M: f64 = 1000.0;
/// The cross-section of each part is sampled on a grid with this many points per semi-axis.
const VISIBILITY_SAMPLE_COUNT: i32 = 12;

/// The world at one instant, from one camera pose.
pub(super) struct TruthView<'a> {
    camera: &'a SimulatedCamera,
    world_from_optical: Pose,
    world_from_level: PlanarPose,
    camera_velocity_m_s: Point2,
    obstacles: &'a [&'a SimulatedObstacle],
    bearing_index: BearingIndex<'a>,
}

impl<'a> TruthView<'a> {
    pub fn new(
        camera: &'a SimulatedCamera,
        world_from_optical: Pose,
        camera_velocity_m_s: Point2,
        obstacles: &'a [&'a SimulatedObstacle],
    ) -> Self {
        let (position_m, forward) = (world_from_optical.translation.vector.xy(), world_from_optical * Vector::z());
        let world_from_level = PlanarPose::new(position_m, forward.y.atan2(forward.x));
        let bearing_index = BearingIndex::new(obstacles.to_vec(), position_m);
        Self { camera, world_from_optical, world_from_level, camera_velocity_m_s, obstacles, bearing_index }
    }

    pub fn compute_truth(&self, time_s: f64) -> FrameTruth {
        let boxes = self.find_boxes().into_iter();
        let mut objects: Vec<_> = boxes.filter_map(|(id, corners)| self.describe_object(id, corners)).collect();
        objects.sort_by(|a, b| a.range_m.total_cmp(&b.range_m));
        FrameTruth { time_s, objects, scan: self.compute_scan() }
    }

    /// Finds the inclusive left, top, right and bottom of each object's pixels, by its id.
    fn find_boxes(&self) -> BTreeMap<u32, [usize; 4]> {
        let rotation = self.world_from_optical.rotation.to_rotation_matrix();
        let mut boxes = BTreeMap::new();
        for ((y, x), ray) in self.camera.rays.indexed_iter() {
            if let Some(id) = self.find_visible_id(&(rotation * ray)) {
                let [left, top, right, bottom] = boxes.entry(id).or_insert([x, y, x, y]);
                (*left, *top, *right, *bottom) = (x.min(*left), y.min(*top), x.max(*right), y.max(*bottom));
            }
        }
        boxes
    }

    fn find_visible_id(&self, ray: &Vector) -> Option<u32> {
        let origin_m = self.world_from_optical.translation.vector;
        let candidates = self.bearing_index.find_direct_candidates(ray).iter();
        let hits = candidates.filter_map(|part| Some((part.intersect_ray(&origin_m, ray)?.0, part.id)));
        let (distance_m, id) = hits.min_by(|a, b| a.0.total_cmp(&b.0))?;
        (origin_m.z + distance_m * ray.z > 0.0).then_some(id)
    }

    fn describe_object(&self, id: u32, [left, top, right, bottom]: [usize; 4]) -> Option<TrueObject> {
        let camera_position_m = self.world_from_level.translation.vector;
        let parts = self.obstacles.iter().filter(|part| part.id == id);
        let distances_m = parts.clone().map(|part| (part.compute_distance_m(camera_position_m), part));
        let (range_m, nearest_part) = distances_m.min_by(|a, b| a.0.total_cmp(&b.0))?;
        let samples_m: Vec<Vector> = parts.flat_map(|part| sample_cross_section(part, camera_position_m)).collect();
        let visible_count = samples_m.iter().filter(|point_m| self.is_visible(point_m, id)).count();

        let rotate_to_level = |vector: Point2| self.world_from_level.inverse_transform_vector(&vector);
        let offset_m = rotate_to_level(nearest_part.center_m.xy() - camera_position_m);
        let round_vector = |vector: Point2| vector.map(round_to_thousandths).into();
        Some(TrueObject {
            id,
            class_name: nearest_part.class,
            box_px: [left, top, right + 1 - left, bottom + 1 - top].map(|value| value as f64),
            visible_fraction: round_to_thousandths(visible_count as f64 / samples_m.len() as f64),
            range_m: round_to_thousandths(range_m),
            bearing_deg: round_to_thousandths(offset_m.y.atan2(offset_m.x).to_degrees()),
            position_m: round_vector(nearest_part.center_m.xy()),
            velocity_m_s: round_vector(nearest_part.velocity_m_s),
            relative_velocity_m_s: round_vector(rotate_to_level(nearest_part.velocity_m_s - self.camera_velocity_m_s)),
        })
    }

    /// Whether the image shows the object `id` in the direction of `point_m`.
    fn is_visible(&self, point_m: &Vector, id: u32) -> bool {
        let ray = (point_m - self.world_from_optical.translation.vector).normalize();
        self.is_in_image(point_m) && self.find_visible_id(&ray) == Some(id)
    }

    fn is_in_image(&self, point_m: &Vector) -> bool {
        let ray = self.world_from_optical.inverse_transform_point(&Point3::from(*point_m)).coords.normalize();
        let (width, height) = self.camera.model.size;
        let is_within = |coordinate: f64, length: u32| (-0.5..f64::from(length) - 0.5).contains(&coordinate);
        self.camera.model.project(&ray).is_some_and(|[x, y]| is_within(x, width) && is_within(y, height))
    }

    fn compute_scan(&self) -> TrueScan {
        let edge_ray = self.camera.model.unproject([-0.5, f64::from(self.camera.model.size.1) / 2.0]);
        let max_bearing_deg = edge_ray.x.abs().atan2(edge_ray.z).to_degrees() + SCAN_MARGIN_DEG;
        let max_index = (max_bearing_deg / BEAM_SPACING_DEG) as i32;
        let spacing_rad = BEAM_SPACING_DEG.to_radians();
        let beams = (-max_index..=max_index).map(|index| self.trace_beam(f64::from(index) * spacing_rad));
        let (ranges_m, in_view) = beams.unzip();
        TrueScan { first_bearing_rad: -f64::from(max_index) * spacing_rad, spacing_rad, ranges_m, in_view }
    }

    /// Returns the range of the first waterline, and whether the beam is in view.
    fn trace_beam(&self, bearing_rad: f64) -> (Option<f64>, bool) {
        let origin_m = self.world_from_level.translation.vector.push(0.0);
        let ray = (self.world_from_level * Point2::new(bearing_rad.cos(), bearing_rad.sin())).push(0.0);
        let candidates = self.bearing_index.find_direct_candidates(&ray).iter();
        let range_m = candidates.filter_map(|part| Some(part.intersect_ray(&origin_m, &ray)?.0)).reduce(f64::min);
        let end_m = range_m.unwrap_or(OPEN_BEAM_RANGE_M);
        let start_m = end_m.min(VIEW_START_HEIGHT_RATIO * self.world_from_optical.translation.z);
        let is_in_view = [start_m, end_m].iter().all(|&distance_m| self.is_in_image(&(origin_m + ray * distance_m)));
        (range_m.map(round_to_thousandths), is_in_view)
    }
}

/// Samples the vertical section through the center of `part` whose outline is about its silhouette.
fn sample_cross_section(part: &SimulatedObstacle, camera_position_m: Point2) -> impl Iterator<Item = Vector> {
    let radii_m = part.radii_m.xy();
    let offset_m = part.heading.inverse_transform_vector(&(part.center_m.xy() - camera_position_m));
    let scaled_direction = offset_m.component_div(&radii_m).normalize();
    let lateral_axis_m = part.heading * Point2::new(-scaled_direction.y, scaled_direction.x).component_mul(&radii_m);
    let get_coordinate = |index: i32| (f64::from(index) + 0.5) / f64::from(VISIBILITY_SAMPLE_COUNT);
    let grid = (-VISIBILITY_SAMPLE_COUNT..VISIBILITY_SAMPLE_COUNT).flat_map(move |column| {
        (0..VISIBILITY_SAMPLE_COUNT).map(move |row| Point2::new(get_coordinate(column), get_coordinate(row)))
    });
    let half_disc = grid.filter(|point| point.norm() < 1.0);
    half_disc.map(move |point| part.center_m + (lateral_axis_m * point.x).push(part.radii_m.z * point.y))
}
