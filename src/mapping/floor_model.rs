//! The inverse sensor model of a floor mask, which updates an occupancy grid.

use image::GrayImage;

use super::beam::{BeamResult, BeamTracer};
use super::{Occupancy, OccupancyGrid, classify_floor_label};
use crate::geometry::{GroundPlane, PlanarPose, Point2};
use crate::time::Stamp;

/// An obstacle is assumed to extend this far behind its floor contact. Beyond that, it may only occlude the floor.
const OBSTACLE_DEPTH_M: f64 = 0.2;
/// Occluded floor within this range is avoided, because it will not come into view in time.
const MAX_OCCLUSION_RANGE_M: f64 = 1.2;
/// Within this range, a stable obstacle is not a segmentation error.
const MAX_CONFIRMATION_RANGE_M: f64 = 1.5;
/// A table leg is thinner than a cell, so the mask is sampled this many times across each cell.
const LATERAL_SAMPLE_COUNT: f64 = 3.0;
/// The beams that search for hidden contacts are less than 5 cm apart up to a range of 1.4 m.
const HIDDEN_CONTACT_BEAM_SPACING_DEG: f64 = 2.0;
/// A mapped obstacle within this distance of such a beam accounts for its hidden contact.
const HIDDEN_CONTACT_TOLERANCE_CELLS: f64 = 2.0;
/// A scene change needs this many changed cells in a 5x5 window, which a shifted edge does not produce.
const MIN_CHANGED_CELL_COUNT: usize = 12;
const CHANGE_WINDOW_RADIUS_CELLS: f64 = 2.5;
/// Bounds the cost of the search for that window.
const MAX_CHANGE_WINDOW_COUNT: usize = 200;

/// The pose from which a mask was observed.
#[derive(Clone, Copy, Debug)]
pub struct Viewpoint {
    /// The floor under the camera.
    pub plane: GroundPlane,
    /// The pose of that plane's level frame in the grid's frame.
    pub world_from_level: PlanarPose,
}

/// An obstacle that has appeared on known floor, or has disappeared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SceneChange {
    /// In the grid's frame.
    pub position_m: Point2,
    /// False if it has disappeared.
    pub has_appeared: bool,
}

enum CellObservation {
    Free,
    Occupied { has_visible_contact: bool },
    Occluded,
    Unknown,
}

/// Adds a floor mask to `grid`, and returns the largest scene change that it causes.
pub fn integrate_floor_mask(
    grid: &mut OccupancyGrid,
    stamp: Stamp,
    mask: &GrayImage,
    viewpoint: &Viewpoint,
) -> Option<SceneChange> {
    let Viewpoint { plane, world_from_level } = viewpoint;
    let tracer = BeamTracer::new(plane, mask, classify_floor_label, 0.0);
    grid.set_latest_stamp(stamp);
    let resolution_m = grid.get_resolution_m();
    let level_from_world = world_from_level.inverse();
    // Indexed by whether the cell has become occupied.
    let mut changed_positions = [Vec::new(), Vec::new()];
    for (index, world_position_m) in grid.iter_disc(world_from_level.translation.vector, plane.get_max_range_m()) {
        let position_m = level_from_world.transform_point(&world_position_m.into()).coords;
        let cell = grid.get_cell_mut(index);
        if cell.is_suspect {
            // The suspicion lasts until a beam through the cell shows that the obstacle has left.
            let result = tracer.trace_beam(position_m.y.atan2(position_m.x)).result;
            cell.is_suspect = matches!(result, BeamResult::Unobserved);
        }
        let is_occupied = match observe_cell(mask, plane, position_m, resolution_m) {
            CellObservation::Free => false,
            CellObservation::Occupied { has_visible_contact } => {
                cell.has_visible_contact |= has_visible_contact;
                true
            }
            CellObservation::Occluded if position_m.norm() < MAX_OCCLUSION_RANGE_M => {
                cell.mark_occluded();
                continue;
            }
            CellObservation::Occluded | CellObservation::Unknown => continue,
        };
        if cell.update(stamp, is_occupied, position_m.norm() < MAX_CONFIRMATION_RANGE_M) {
            changed_positions[usize::from(is_occupied)].push(world_position_m);
        }
    }
    mark_hidden_contacts(grid, &tracer, world_from_level);
    find_largest_change(&changed_positions, resolution_m)
}

/// Marks the cells on which an obstacle with a hidden contact may stand, unless the map already locates it.
fn mark_hidden_contacts(
    grid: &mut OccupancyGrid,
    tracer: &BeamTracer<impl Fn(u8) -> Occupancy>,
    world_from_level: &PlanarPose,
) {
    let spacing_rad = HIDDEN_CONTACT_BEAM_SPACING_DEG.to_radians();
    let max_beam_index = tracer.count_beams_per_side(spacing_rad);
    // Half a cell, so that a diagonal beam skips no cell.
    let step_m = grid.get_resolution_m() / 2.0;
    let tolerance_m = HIDDEN_CONTACT_TOLERANCE_CELLS * grid.get_resolution_m();
    for bearing_rad in (-max_beam_index..=max_beam_index).map(|index| f64::from(index) * spacing_rad) {
        let BeamResult::HiddenContact { min_range_m, max_range_m } = tracer.trace_beam(bearing_rad).result else {
            continue;
        };
        let world_from_beam = world_from_level * PlanarPose::rotation(bearing_rad);
        let ranges_m = std::iter::successors(Some(min_range_m), |range_m| Some(range_m + step_m));
        let positions_m = ranges_m
            .take_while(|&range_m| range_m < max_range_m)
            .map(|range_m| world_from_beam.transform_point(&[range_m, 0.0].into()).coords);
        let mut nearby_cells = positions_m.clone().flat_map(|position_m| grid.iter_disc(position_m, tolerance_m));
        if !nearby_cells.any(|(index, _)| grid.get_cell(index).has_visible_contact) {
            positions_m.for_each(|position_m| grid.mark_suspect(position_m));
        }
    }
}

fn find_largest_change(changed_positions: &[Vec<Point2>; 2], resolution_m: f64) -> Option<SceneChange> {
    let find_change = |has_appeared: bool| {
        let (cell_count, position_m) =
            find_densest_window(&changed_positions[usize::from(has_appeared)], resolution_m)?;
        (cell_count >= MIN_CHANGED_CELL_COUNT).then_some((cell_count, SceneChange { position_m, has_appeared }))
    };
    let changes = [false, true].into_iter().filter_map(find_change);
    changes.max_by_key(|&(cell_count, _)| cell_count).map(|(_, change)| change)
}

/// Classifies the cell whose center is at `position_m` in the level frame.
#[inline]
fn observe_cell(mask: &GrayImage, plane: &GroundPlane, position_m: Point2, resolution_m: f64) -> CellObservation {
    let classify = |position_m| plane.sample_mask(mask, position_m).map_or(Occupancy::Unknown, classify_floor_label);
    if classify(position_m) == Occupancy::Unknown {
        return CellObservation::Unknown;
    }
    let range_m = position_m.norm();
    let lateral_step_m = Point2::new(-position_m.y, position_m.x) * (resolution_m / LATERAL_SAMPLE_COUNT / range_m);
    let is_any_occupied = |center_m: Point2, step_m: Point2| {
        [center_m, center_m + step_m, center_m - step_m].into_iter().any(|at| classify(at) == Occupancy::Occupied)
    };
    if !is_any_occupied(position_m, lateral_step_m) {
        return CellObservation::Free;
    }
    let nearer_position_m = position_m * (1.0 - OBSTACLE_DEPTH_M / range_m).max(0.0);
    match is_any_occupied(nearer_position_m, LATERAL_SAMPLE_COUNT * lateral_step_m) {
        true => CellObservation::Occluded,
        false => CellObservation::Occupied { has_visible_contact: classify(nearer_position_m) == Occupancy::Free },
    }
}

/// Returns the largest number of `positions` in one window, and that window's center.
fn find_densest_window(positions: &[Point2], resolution_m: f64) -> Option<(usize, Point2)> {
    let radius_m = CHANGE_WINDOW_RADIUS_CELLS * resolution_m;
    let count_neighbors =
        |center: &Point2| positions.iter().filter(|&other| (other - center).amax() < radius_m).count();
    let centers = positions.iter().step_by(positions.len() / MAX_CHANGE_WINDOW_COUNT + 1);
    centers.map(|center| (count_neighbors(center), *center)).max_by_key(|&(count, _)| count)
}
