//! The true objects and the true scan of each frame of a sequence, as JSON lines. `docs/simulator.md` explains each key.

use std::collections::HashMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{FileError, FormatError, parse_text_file};
use crate::config::{FormatVersion, ensure_version};
use crate::io::paths::get_stem;
use crate::perception::detection::ObstacleClass;

/// The name of the file, beside the images or their directory.
pub const TRUTH_FILE: &str = "truth.jsonl";
const FORMAT: FormatVersion = ("sightline_truth", 1);

/// The geometry of the scene in one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FrameTruth {
    /// The time since the first frame.
    pub time_s: f64,
    /// The objects that have a pixel in the image, in ascending order of range.
    pub objects: Vec<TrueObject>,
    /// The first waterline on each bearing.
    pub scan: TrueScan,
}

/// One object in one frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrueObject {
    /// Constant over the sequence.
    pub id: u32,
    /// The class.
    pub class_name: ObstacleClass,
    /// Left, top, width and height of the visible pixels.
    #[serde(rename = "box")]
    pub box_px: [f64; 4],
    /// The fraction of the object that is inside the image and not hidden.
    pub visible_fraction: f64,
    /// The horizontal distance to the nearest point of the waterline.
    pub range_m: f64,
    /// Of the center, positive to the left.
    pub bearing_deg: f64,
    /// Of the center, in the world frame.
    pub position_m: [f64; 2],
    /// In the world frame.
    pub velocity_m_s: [f64; 2],
    /// Relative to the camera, in its level frame.
    pub relative_velocity_m_s: [f64; 2],
}

/// Evenly spaced beams in the camera's level frame.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrueScan {
    /// The rightmost bearing.
    #[serde(rename = "angle_min")]
    pub first_bearing_rad: f64,
    /// The step between bearings.
    #[serde(rename = "angle_increment")]
    pub spacing_rad: f64,
    /// `None` where the water is open.
    #[serde(rename = "ranges")]
    pub ranges_m: Vec<Option<f64>>,
    /// Whether the image shows the water along each beam, up to its range.
    pub in_view: Vec<bool>,
}

#[derive(Serialize, Deserialize)]
struct TruthLine<T> {
    sightline_truth: Option<u64>,
    image: String,
    #[serde(flatten)]
    truth: T,
}

impl FrameTruth {
    /// Formats the line of the image `image_name`, without a line break.
    pub fn format_line(&self, image_name: &str) -> serde_json::Result<String> {
        serde_json::to_string(&TruthLine {
            sightline_truth: Some(FORMAT.1.into()),
            image: image_name.into(),
            truth: self,
        })
    }
}

/// Reads the truth of each image, by the stem of its name.
pub fn read_truth_file(path: &Path) -> Result<HashMap<String, FrameTruth>, FileError> {
    parse_text_file(path, |text| {
        let lines = text.lines().zip(1..).filter(|(line_text, _)| !line_text.trim().is_empty());
        let parse_numbered_line = |(line_text, line)| {
            parse_line(line_text).map_err(|source| FormatError::InvalidLine { line, source: Box::new(source) })
        };
        lines.map(parse_numbered_line).collect()
    })
}

fn parse_line(text: &str) -> Result<(String, FrameTruth), FormatError> {
    let line: TruthLine<serde_json::Value> = serde_json::from_str(text)?;
    ensure_version(line.sightline_truth, FORMAT)?;
    let truth = FrameTruth::deserialize(line.truth)?;
    let TrueScan { spacing_rad, ranges_m, in_view, .. } = &truth.scan;
    (*spacing_rad > 0.0 && ranges_m.len() == in_view.len()).ok_or(FormatError::InvalidTrueScan)?;
    Ok((get_stem(&line.image).into(), truth))
}
