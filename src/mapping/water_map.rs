//! The occupancy grid of the water around a boat, from the beams of each frame and the confirmed tracks.

use super::beam::{Beam, BeamResult};
use super::cell::{Cell, CellLifetimes, CellState};
use super::{BeamFan, OccupancyGrid};
use crate::estimation::EgoState;
use crate::geometry::{PlanarPose, Point2};
use crate::time::Stamp;
use crate::tracking::TrackedObject;

/// The grid contains the maximum range in every direction, also just before it shifts.
const SIDE_CELL_COUNT: usize = 256;
const MAX_RANGE_CELL_COUNT: f64 = 100.0;
const RESOLUTION_STEP_M: f64 = 0.05;
/// Another boat can enter free water within seconds. An obstacle lasts until odometry has drifted by its size.
const LIFETIMES: CellLifetimes = CellLifetimes { free_s: 10.0, occupied_s: 120.0 };
/// Within this factor of a return's range, an earlier return is the same obstacle with another range error.
const SAME_OBSTACLE_RANGE_RATIO: f64 = 1.3;
/// An object is drawn at its predicted position only while that is accurate to this fraction of the maximum range.
const MAX_POSITION_SIGMA_FRACTION: f64 = 0.25;

/// A rolling grid in the odometry's frame. Without odometry, it is in the level frame and has only the tracks' memory.
pub struct WaterMap {
    grid: OccupancyGrid,
    max_range_m: f64,
    /// The cells of moving and of predicted objects. Each frame erases them, so that they leave no trail.
    transient_positions_m: Vec<Point2>,
}

impl WaterMap {
    /// Creates an unknown map whose resolution suits a scan of `max_range_m`.
    pub fn new(max_range_m: f64) -> Self {
        let resolution_m = (max_range_m / MAX_RANGE_CELL_COUNT / RESOLUTION_STEP_M).ceil().max(1.0) * RESOLUTION_STEP_M;
        let grid = OccupancyGrid::new((SIDE_CELL_COUNT, SIDE_CELL_COUNT), resolution_m).with_lifetimes(LIFETIMES);
        Self { grid, max_range_m, transient_positions_m: Vec::new() }
    }

    /// Whether the resolution is within a factor of two of that for `max_range_m`.
    pub fn is_suitable_for(&self, max_range_m: f64) -> bool {
        (0.5..=2.0).contains(&(max_range_m / self.max_range_m))
    }

    /// The cells.
    pub fn get_grid(&self) -> &OccupancyGrid {
        &self.grid
    }

    /// Adds one frame. `fan` is `None` if the frame has no ranges.
    pub fn update(&mut self, ego: &EgoState, fan: Option<&BeamFan>, objects: &[TrackedObject]) {
        let grid_from_level = ego.get_output_from_level();
        for position_m in self.transient_positions_m.drain(..) {
            *self.grid.get_cell_mut(self.grid.find_cell(position_m)) = Cell::default();
        }
        if ego.has_reset {
            *self = Self::new(self.max_range_m);
        } else if ego.world_frame.is_none() {
            self.grid.clear();
        }
        self.grid.set_latest_stamp(ego.stamp);
        self.grid.recenter_on(grid_from_level.translation.vector);
        if let Some(fan) = fan {
            self.update_cells_in_view(ego.stamp, fan, &grid_from_level);
            self.mark_returns(ego.stamp, fan, &grid_from_level, objects);
        }
        for object in objects.iter().filter(|object| object.unobserved_s > 0.0 || object.obstacle.range_m.is_none()) {
            self.mark_predicted_object(ego.stamp, object, grid_from_level.translation.vector);
        }
    }

    fn update_cells_in_view(&mut self, stamp: Stamp, fan: &BeamFan, grid_from_level: &PlanarPose) {
        let level_from_grid = grid_from_level.inverse();
        let half_cell_m = self.grid.get_resolution_m() / 2.0;
        let (center_m, radius_m) = compute_view_disc(fan);
        for (index, cell_center_m) in
            self.grid.iter_disc(grid_from_level.transform_point(&center_m.into()).coords, radius_m)
        {
            let position_m = level_from_grid.transform_point(&cell_center_m.into()).coords;
            let range_m = position_m.norm();
            let cell = self.grid.get_cell_mut(index);
            let is_occupied = cell.get_state() == CellState::Occupied;
            // A thin obstacle can stand beside the beam through the center of its cell, so all its beams are needed.
            let half_width_rad = if is_occupied { half_cell_m / range_m } else { 0.0 };
            let Some(beams) = fan.select_beams(position_m, half_width_rad).filter(|_| range_m <= fan.max_range_m)
            else {
                continue;
            };
            let is_free_on = |beam: &Beam| {
                beam.free_span_m
                    .is_some_and(|(start_m, end_m)| start_m <= range_m - half_cell_m && range_m + half_cell_m <= end_m)
            };
            if beams.iter().all(is_free_on) {
                cell.set_confirmed(stamp, false);
            } else if beams.iter().any(|beam| is_invalidated_by(beam, range_m, is_occupied)) {
                *cell = Cell::default();
            }
        }
    }

    fn mark_returns(&mut self, stamp: Stamp, fan: &BeamFan, grid_from_level: &PlanarPose, objects: &[TrackedObject]) {
        let moving_discs: Vec<(Point2, f64)> =
            objects.iter().filter(|object| object.is_moving).filter_map(get_disc).collect();
        for (index, beam) in fan.beams.iter().enumerate() {
            let Some(range_m) = get_return_range_m(beam).filter(|&range_m| range_m <= fan.max_range_m) else {
                continue;
            };
            let (sin, cos) = (fan.first_bearing_rad + index as f64 * fan.spacing_rad).sin_cos();
            let position_m = grid_from_level.transform_point(&[range_m * cos, range_m * sin].into()).coords;
            let tolerance_m = (SAME_OBSTACLE_RANGE_RATIO - 1.0) / 2.0 * range_m;
            let is_moving =
                moving_discs.iter().any(|(center_m, radius_m)| (position_m - center_m).norm() < radius_m + tolerance_m);
            // An obstacle that reaches into the blind zone can be the boat's own bow.
            self.mark_occupied(stamp, position_m, is_moving || beam.free_span_m.is_none());
        }
    }

    fn mark_predicted_object(&mut self, stamp: Stamp, object: &TrackedObject, camera_position_m: Point2) {
        let max_variance = (MAX_POSITION_SIGMA_FRACTION * self.max_range_m).powi(2);
        let is_accurate = object.obstacle.position_covariance.is_some_and(|[xx, _, yy]| xx.max(yy) <= max_variance);
        let Some((near_side_m, radius_m)) = get_disc(object).filter(|_| is_accurate) else { return };
        let center_m = near_side_m + (near_side_m - camera_position_m).cap_magnitude(radius_m);
        let cell_centers_m = self.grid.iter_disc(center_m, radius_m).map(|(_, position_m)| position_m);
        cell_centers_m.chain([near_side_m]).for_each(|position_m| self.mark_occupied(stamp, position_m, true));
    }

    fn mark_occupied(&mut self, stamp: Stamp, position_m: Point2, is_transient: bool) {
        let Some(index) = self.grid.find_containing_cell(position_m) else { return };
        if is_transient && self.grid.get_state(index) != CellState::Occupied {
            self.transient_positions_m.push(position_m);
        }
        self.grid.get_cell_mut(index).set_confirmed(stamp, true);
    }
}

/// The center and the radius of a small disc in the level frame that contains the field of view.
fn compute_view_disc(fan: &BeamFan) -> (Point2, f64) {
    let half_angle_cosine = fan.first_bearing_rad.cos();
    let center_m = if half_angle_cosine > 0.5 { fan.max_range_m / (2.0 * half_angle_cosine) } else { 0.0 };
    (Point2::new(center_m, 0.0), if center_m > 0.0 { center_m } else { fan.max_range_m })
}

/// The range of a beam's obstacle. One that reaches into the blind zone is placed at the edge of the view.
fn get_return_range_m(beam: &Beam) -> Option<f64> {
    match beam.result {
        BeamResult::Obstacle { range_m } => Some(range_m),
        BeamResult::HiddenContact { min_range_m, max_range_m } => {
            Some(beam.free_span_m.map_or(max_range_m, |_| min_range_m))
        }
        _ => None,
    }
}

/// Whether a cell at `range_m` that `beam` does not show as free has become unknown.
fn is_invalidated_by(beam: &Beam, range_m: f64, is_occupied: bool) -> bool {
    match beam.free_span_m {
        None if is_occupied => false,
        Some(_) if is_occupied => get_return_range_m(beam)
            .is_some_and(|return_m| (1.0..SAME_OBSTACLE_RANGE_RATIO).contains(&(range_m / return_m))),
        Some((_, end_m)) => range_m > end_m,
        None => matches!(beam.result, BeamResult::HiddenContact { .. }),
    }
}

/// The position of an object and half of its width.
fn get_disc(object: &TrackedObject) -> Option<(Point2, f64)> {
    Some((object.obstacle.position_m?.into(), object.obstacle.size_m?[0] / 2.0))
}
