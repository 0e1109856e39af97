//! An obstacle as it is reported, with its class and color.

use serde::{Deserialize, Serialize};

use super::appearance::Appearance;
use super::bounding_box::BoundingBox;
use crate::geometry::Pixel;

/// The class of an obstacle. The first three are in the order of the detector's class channels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ObstacleClass {
    /// A vessel of any size.
    Boat,
    /// A buoy or a navigation mark.
    Buoy,
    /// A person in the water or on a board.
    Person,
    /// Land.
    Shore,
    /// Not water according to the segmentation, and not classified by the detector.
    #[default]
    Other,
}

impl ObstacleClass {
    /// The name in JSON lines and messages.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Boat => "boat",
            Self::Buoy => "buoy",
            Self::Person => "person",
            Self::Shore => "shore",
            Self::Other => "other",
        }
    }
}

/// The paint of a buoy, in the order of the detector's color channels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum BuoyColor {
    Red,
    Green,
    Yellow,
    White,
    Black,
    Orange,
    Blue,
}

impl BuoyColor {
    /// The name in JSON lines and messages.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Red => "red",
            Self::Green => "green",
            Self::Yellow => "yellow",
            Self::White => "white",
            Self::Black => "black",
            Self::Orange => "orange",
            Self::Blue => "blue",
        }
    }
}

/// An object on the water, or a section of the shore.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Obstacle {
    /// Constant for as long as the obstacle is tracked. 0 until the tracker has confirmed it.
    pub id: u32,
    /// Left, top, width and height in pixels.
    #[serde(rename = "box")]
    pub box_px: [f64; 4],
    /// From 0 to 1.
    pub confidence: f64,
    /// The class.
    pub class_name: ObstacleClass,
    /// `None` unless the class is [`ObstacleClass::Buoy`].
    pub color: Option<BuoyColor>,
    /// Relative to straight ahead, positive to the left.
    pub bearing_deg: Option<f64>,
    /// The standard deviation of the bearing.
    pub bearing_sigma_deg: Option<f64>,
    /// The horizontal distance to the waterline.
    pub range_m: Option<f64>,
    /// The standard deviation of the range.
    pub range_sigma_m: Option<f64>,
    /// The width across the line of sight, and the height above the water.
    pub size_m: Option<[f64; 2]>,
    /// The middle of the near side, in the odometry's frame or else in the level frame.
    pub position_m: Option<[f64; 2]>,
    /// The entries xx, xy and yy.
    pub position_covariance: Option<[f64; 3]>,
    /// In the axes of the position. Without odometry, it is relative to the camera.
    pub velocity_m_s: Option<[f64; 2]>,
    /// The entries xx, xy and yy.
    pub velocity_covariance: Option<[f64; 3]>,
    /// The distance from the camera at the closest point of approach, if both keep their velocities.
    pub cpa_m: Option<f64>,
    /// The time until that point; negative once it has passed.
    pub tcpa_s: Option<f64>,
    /// The lowest point of the waterline.
    #[serde(skip)]
    pub contact_px: Pixel,
    /// The cues that distinguish it from a wave.
    #[serde(skip)]
    pub appearance: Appearance,
}

impl Obstacle {
    /// The box, for geometric operations.
    pub fn get_bounds(&self) -> BoundingBox {
        BoundingBox::from_xywh(self.box_px)
    }

    /// The center of the box, in coordinates whose integers are pixel centers.
    pub fn get_center_px(&self) -> Pixel {
        let [left, top, width, height] = self.box_px;
        [left + (width - 1.0) / 2.0, top + (height - 1.0) / 2.0]
    }
}
