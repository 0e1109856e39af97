//! Occupancy of the plane around the robot: a grid, a laser scan and a list of objects, all computed from masks.

mod beam;
mod cell;
mod confirmed_mask;
mod floor_model;
mod objects;
mod occupancy;
mod occupancy_grid;
mod scan;
mod water_map;

pub use self::cell::CellState;
pub use self::confirmed_mask::create_confirmed_mask;
pub use self::floor_model::{SceneChange, Viewpoint, integrate_floor_mask};
pub use self::objects::{FloorObject, find_objects};
pub use self::occupancy::{Occupancy, classify_floor_label, classify_water_label, is_floor_mask_unknown};
pub use self::occupancy_grid::OccupancyGrid;
pub use self::scan::{BeamFan, Scan, compute_scan};
pub use self::water_map::WaterMap;
