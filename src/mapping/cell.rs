//! The observation history of one cell of an occupancy grid.

use crate::time::Stamp;

/// One observation makes a cell occupied, and clearing it takes as many as occupied it, up to three.
const SCORE_STEP: i8 = 2;
const MAX_SCORE: i8 = 3 * SCORE_STEP;
const FREE_SCORE: i8 = -1;
/// The number of equal consecutive observations from which a cell is stable, so that one wrong mask has no effect.
const STABLE_OBSERVATION_COUNT: u8 = 3;

/// The state of a cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CellState {
    /// Never observed.
    Unknown,
    /// Observed as free.
    Free,
    /// An obstacle occludes it even at close range, or an obstacle whose contact is hidden may stand on it.
    Occluded,
    /// Observed as an obstacle.
    Occupied,
}

/// How long an observation stays valid.
#[derive(Clone, Copy, Debug)]
pub(super) struct CellLifetimes {
    pub free_s: f64,
    pub occupied_s: f64,
}

impl CellLifetimes {
    pub const UNLIMITED: Self = Self { free_s: f64::INFINITY, occupied_s: f64::INFINITY };
}

#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    /// Negative if free, positive if occupied, and zero if never observed.
    score: i8,
    /// The latest observation, and the number of consecutive observations that equal it.
    was_last_occupied: bool,
    run_length: u8,
    /// The latest stable observation.
    is_stably_occupied: Option<bool>,
    has_been_stably_free: bool,
    is_occluded: bool,
    /// Whether an obstacle whose contact is hidden may stand on the cell. It overrides earlier free observations.
    pub is_suspect: bool,
    /// Whether the obstacle in this cell was observed with free floor in front of it, so that its range is exact.
    pub has_visible_contact: bool,
    is_confirmed: bool,
    last_stamp: Stamp,
}

impl Cell {
    pub fn get_state(&self) -> CellState {
        match self.score {
            ..=0 if self.is_suspect => CellState::Occluded,
            ..0 => CellState::Free,
            0 if self.is_occluded => CellState::Occluded,
            0 => CellState::Unknown,
            _ => CellState::Occupied,
        }
    }

    /// Whether the cell has been stably occupied in reliable observations.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed
    }

    /// Whether the cell was once free, and was last observed more than `max_age_s` before `now`.
    pub fn is_expired_dynamic_obstacle(&self, now: Stamp, max_age_s: f64) -> bool {
        self.has_been_stably_free && now.seconds_since(self.last_stamp) > max_age_s
    }

    pub fn mark_free(&mut self) {
        self.score = FREE_SCORE;
        self.is_confirmed = false;
        self.is_suspect = false;
        self.has_visible_contact = false;
    }

    /// Replaces the cell's history by an observation that was confirmed over time elsewhere.
    pub fn set_confirmed(&mut self, stamp: Stamp, is_occupied: bool) {
        let score = if is_occupied { MAX_SCORE } else { FREE_SCORE };
        *self = Self { score, is_confirmed: is_occupied, last_stamp: stamp, ..Self::default() };
    }

    /// The state at `now`, which is unknown once the last observation has outlived its lifetime.
    pub fn get_state_at(&self, now: Stamp, lifetimes: CellLifetimes) -> CellState {
        let age_s = now.seconds_since(self.last_stamp);
        match self.get_state() {
            CellState::Free if age_s > lifetimes.free_s => CellState::Unknown,
            CellState::Occupied if age_s > lifetimes.occupied_s => CellState::Unknown,
            state => state,
        }
    }

    pub fn mark_occluded(&mut self) {
        self.is_occluded = true;
    }

    /// Adds an observation, and returns whether it reverses the stable state. Only a reliable one confirms an obstacle.
    pub fn update(&mut self, stamp: Stamp, is_occupied: bool, is_reliable: bool) -> bool {
        self.update_score(is_occupied);
        self.is_occluded = false;
        self.is_suspect = false;
        self.has_visible_contact &= self.score > 0;
        self.last_stamp = stamp;
        self.run_length = if self.was_last_occupied == is_occupied { self.run_length.saturating_add(1) } else { 1 };
        self.was_last_occupied = is_occupied;

        let is_stable = self.run_length >= STABLE_OBSERVATION_COUNT;
        self.is_confirmed = is_occupied && (self.is_confirmed || (is_reliable && is_stable));
        self.has_been_stably_free |= is_stable && !is_occupied;
        is_stable && self.is_stably_occupied.replace(is_occupied) == Some(!is_occupied)
    }

    fn update_score(&mut self, is_occupied: bool) {
        self.score = match is_occupied {
            true => (self.score.max(0) + SCORE_STEP).min(MAX_SCORE),
            false => (self.score - SCORE_STEP).max(FREE_SCORE),
        };
        // Zero is reserved for cells that were never observed.
        if self.score == 0 {
            self.score = 1;
        }
    }
}
