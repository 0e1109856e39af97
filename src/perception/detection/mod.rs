//! Detection of objects on the water. `docs/detection.md` describes the method.

mod appearance;
mod bounding_box;
mod color;
mod detector;
mod ego_mask;
mod fusion;
mod mask_obstacles;
mod obstacle;
mod tiles;

pub use self::appearance::{Appearance, measure_appearances};
pub use self::bounding_box::BoundingBox;
pub use self::color::classify_color;
pub use self::detector::{Detection, MIN_SAME_OBJECT_IOU, detect_objects};
pub use self::ego_mask::{LearnedEgoMask, is_possible_bow};
pub use self::fusion::fuse_obstacles;
pub use self::mask_obstacles::extract_mask_obstacles;
pub use self::obstacle::{BuoyColor, Obstacle, ObstacleClass};
pub use self::tiles::{LEVEL_COUNT, Tile, TileLevel, plan_tiles};
