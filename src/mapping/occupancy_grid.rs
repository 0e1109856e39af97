//! A rolling occupancy grid in a fixed world frame.

use ndarray::Array2;

use super::cell::{Cell, CellLifetimes, CellState};
use crate::geometry::Point2;
use crate::imgproc::CellIndex;
use crate::time::Stamp;

/// The grid shifts once the robot is this fraction of its shorter side from the center, because a shift copies it.
const MAX_CENTER_OFFSET_FRACTION: f64 = 0.1;

/// A rectangle of square cells that follows the robot. Columns run along x and rows along y.
pub struct OccupancyGrid {
    origin_m: Point2,
    resolution_m: f64,
    cells: Array2<Cell>,
    latest_stamp: Stamp,
    lifetimes: CellLifetimes,
    /// The center and the radius of the robot's latest footprint.
    footprint: Option<(Point2, f64)>,
}

impl OccupancyGrid {
    /// Creates a grid of unknown cells with sides of `resolution_m`, centered on the world's origin.
    ///
    /// # Panics
    /// If the grid is empty or `resolution_m` is not positive.
    pub fn new((row_count, column_count): (usize, usize), resolution_m: f64) -> Self {
        assert!(
            row_count > 0 && column_count > 0 && resolution_m > 0.0,
            "invalid grid of {column_count}x{row_count} cells with resolution_m={resolution_m}"
        );
        let cells = Array2::default((row_count, column_count));
        let grid = Self {
            origin_m: Point2::zeros(),
            resolution_m,
            cells,
            latest_stamp: Stamp::default(),
            lifetimes: CellLifetimes::UNLIMITED,
            footprint: None,
        };
        Self { origin_m: -grid.get_size_m() / 2.0, ..grid }
    }

    pub(super) fn with_lifetimes(self, lifetimes: CellLifetimes) -> Self {
        Self { lifetimes, ..self }
    }

    /// Makes every cell unknown.
    pub(super) fn clear(&mut self) {
        self.cells.fill(Cell::default());
    }

    /// The outer corner of the cell `[0, 0]`.
    pub fn get_origin_m(&self) -> Point2 {
        self.origin_m
    }

    /// The side length of a cell.
    pub fn get_resolution_m(&self) -> f64 {
        self.resolution_m
    }

    /// The state of one cell.
    pub fn get_state(&self, index: CellIndex) -> CellState {
        self.cells[index].get_state_at(self.latest_stamp, self.lifetimes)
    }

    /// The state of every cell.
    pub fn get_states(&self) -> Array2<CellState> {
        self.cells.map(|cell| cell.get_state_at(self.latest_stamp, self.lifetimes))
    }

    /// As [`Self::get_states`], but with [`CellState::Occluded`] for the obstacles that may not exist.
    ///
    /// Those are the unconfirmed ones, and those on formerly free cells that were not observed for `dynamic_max_age_s`.
    pub fn get_optimistic_states(&self, dynamic_max_age_s: Option<f64>) -> Array2<CellState> {
        let is_expired = |cell: &Cell| {
            dynamic_max_age_s.is_some_and(|max_age_s| cell.is_expired_dynamic_obstacle(self.latest_stamp, max_age_s))
        };
        self.cells.map(|cell| match cell.get_state() {
            CellState::Occupied if !cell.is_confirmed() || is_expired(cell) => CellState::Occluded,
            state => state,
        })
    }

    /// Whether a cell is neither free nor a confirmed obstacle.
    pub fn is_uncertain(&self, index: CellIndex) -> bool {
        self.get_state(index) != CellState::Free && !self.cells[index].is_confirmed()
    }

    /// The cell that contains a position or, outside the grid, the nearest cell.
    pub fn find_cell(&self, position_m: Point2) -> CellIndex {
        let coordinates = (position_m - self.origin_m) / self.resolution_m;
        [(coordinates.y as usize).min(self.cells.nrows() - 1), (coordinates.x as usize).min(self.cells.ncols() - 1)]
    }

    /// The cell that contains a position; `None` outside the grid.
    pub fn find_containing_cell(&self, position_m: Point2) -> Option<CellIndex> {
        let offset_m = position_m - self.origin_m;
        (offset_m.min() >= 0.0 && (self.get_size_m() - offset_m).min() > 0.0).then(|| self.find_cell(position_m))
    }

    /// The position of a cell's center.
    pub fn get_cell_center(&self, [row, column]: CellIndex) -> Point2 {
        self.origin_m + Point2::new(column as f64 + 0.5, row as f64 + 0.5) * self.resolution_m
    }

    /// Iterates over the cells whose centers are in a disc, with those centers.
    pub fn iter_disc(&self, center_m: Point2, radius_m: f64) -> impl Iterator<Item = (CellIndex, Point2)> + use<> {
        let [first_row, first_column] = self.find_cell(center_m.add_scalar(-radius_m));
        let [last_row, last_column] = self.find_cell(center_m.add_scalar(radius_m));
        let first_center_m = self.get_cell_center([0, 0]);
        let resolution_m = self.resolution_m;
        (first_row..=last_row)
            .flat_map(move |row| (first_column..=last_column).map(move |column| [row, column]))
            .map(move |index| (index, first_center_m + Point2::new(index[1] as f64, index[0] as f64) * resolution_m))
            .filter(move |(_, position_m)| (position_m - center_m).norm_squared() <= radius_m * radius_m)
    }

    /// Shifts the grid by whole cells to keep `position_m` near its center. Cells that leave the grid are discarded.
    pub fn recenter_on(&mut self, position_m: Point2) {
        let size_m = self.get_size_m();
        let offset_m = position_m - (self.origin_m + size_m / 2.0);
        if offset_m.amax() <= MAX_CENTER_OFFSET_FRACTION * size_m.min() {
            return;
        }
        let shift = (offset_m / self.resolution_m).map(f64::round);
        let get_old_cell = |(row, column): (usize, usize)| {
            let index = [row.checked_add_signed(shift.y as isize)?, column.checked_add_signed(shift.x as isize)?];
            self.cells.get(index).copied()
        };
        self.cells = Array2::from_shape_fn(self.cells.dim(), |index| get_old_cell(index).unwrap_or_default());
        self.origin_m += shift * self.resolution_m;
    }

    /// Marks the cells under the robot as free.
    pub fn clear_footprint(&mut self, center_m: Point2, radius_m: f64) {
        self.footprint = Some((center_m, radius_m));
        for (index, _) in self.iter_disc(center_m, radius_m) {
            self.cells[index].mark_free();
        }
    }

    /// Marks the cell at a position as the possible location of an obstacle, unless the robot stands on it.
    pub(super) fn mark_suspect(&mut self, position_m: Point2) {
        let index = self.find_cell(position_m);
        let cell_center_m = self.get_cell_center(index);
        self.cells[index].is_suspect =
            self.footprint.is_none_or(|(center_m, radius_m)| (cell_center_m - center_m).norm() > radius_m);
    }

    pub(super) fn get_cell(&self, index: CellIndex) -> &Cell {
        &self.cells[index]
    }

    pub(super) fn get_cell_mut(&mut self, index: CellIndex) -> &mut Cell {
        &mut self.cells[index]
    }

    /// Sets the time from which the age of observations is measured.
    pub(super) fn set_latest_stamp(&mut self, stamp: Stamp) {
        self.latest_stamp = stamp;
    }

    fn get_size_m(&self) -> Point2 {
        Point2::new(self.cells.ncols() as f64, self.cells.nrows() as f64) * self.resolution_m
    }
}
