//! The water mask as the tracker judges it, from which the scan and the map are computed.

use std::borrow::Cow;

use image::GrayImage;

use crate::geometry::{GroundPlane, Point2};
use crate::imgproc::UNKNOWN;
use crate::perception::detection::{BoundingBox, Obstacle, ObstacleClass};
use crate::perception::water::{OBSTACLE, WATER};
use crate::tracking::TrackingResult;

/// The mask of an obstacle can exceed its box by this fraction of the image's height, which is about one cell.
const BOX_MARGIN_FRACTION: f32 = 0.007;
const BOX_ERROR_FRACTION: f32 = 0.2;
const MIN_CONTAINMENT: f32 = 0.5;
/// A part of an object's mask that is nearer than this fraction of its filtered range is its reflection.
const MIN_FILTERED_RANGE_FRACTION: f64 = 0.93;
/// An object's own reflection is removed in these columns of its box, and made unknown in the wider ones.
const INNER_COLUMNS: [f32; 2] = [0.05, 0.95];
const OUTER_COLUMNS: [f32; 2] = [-0.3, 1.3];

/// Removes the reflections of confirmed objects, and makes unknown both tentative obstacles and the water where a
/// confirmed one has just been missed.
pub fn create_confirmed_mask<'a>(
    mask: &'a GrayImage,
    plane: &GroundPlane,
    tracking: &TrackingResult,
) -> Cow<'a, GrayImage> {
    let margin_px = BOX_MARGIN_FRACTION * mask.height() as f32;
    let mut result = Cow::Borrowed(mask);
    for &bounds in &tracking.missed_bounds {
        // Its waterline suffices. The whole box could touch an obstacle behind it, and so hide that one's waterline.
        let waterline = BoundingBox { top: bounds.bottom - 2.0 * margin_px, ..bounds };
        replace_label(&mut result, waterline, [WATER, UNKNOWN], |_, _, _| false);
    }
    for object in tracking.obstacles.iter().filter(|obstacle| obstacle.class_name != ObstacleClass::Shore) {
        if let Some(waterline_row) = find_waterline_row(object, plane) {
            remove_reflection(&mut result, object, waterline_row, tracking, margin_px);
        }
    }
    for bounds in tracking.tentative_obstacles.iter().map(Obstacle::get_bounds) {
        // The shore's box, or another larger one, can contain the tentative obstacle without being that obstacle.
        let is_separate = |other: &BoundingBox| {
            bounds.compute_fraction_inside(*other) < MIN_CONTAINMENT || other.get_area() < bounds.get_area()
        };
        let objects = tracking.obstacles.iter().filter(|other| other.class_name != ObstacleClass::Shore);
        let exempt: Vec<_> = objects.map(Obstacle::get_bounds).filter(is_separate).collect();
        replace_label(&mut result, widen_box(bounds, margin_px), [OBSTACLE, UNKNOWN], |_, x, y| {
            is_in_any(&exempt, x, y)
        });
    }
    result
}

/// The beams of these pixels continue to `object`, so none of them becomes free.
fn remove_reflection(
    mask: &mut Cow<GrayImage>,
    object: &Obstacle,
    waterline_row: f32,
    tracking: &TrackingResult,
    margin_px: f32,
) {
    let bounds = object.get_bounds();
    let select_columns =
        |columns, bottom| BoundingBox { top: waterline_row, bottom, ..bounds.select_section(columns, [0.0, 1.0]) };
    let mirror_bounds = select_columns(OUTER_COLUMNS, waterline_row.max(bounds.bottom) + bounds.get_size()[1]);
    let inner_bounds = select_columns(INNER_COLUMNS, f32::MAX);
    let others = tracking
        .obstacles
        .iter()
        .chain(&tracking.tentative_obstacles)
        .filter(|other| other.id != object.id && other.class_name != ObstacleClass::Shore);
    let (reflections, solids): (Vec<_>, Vec<_>) =
        others.partition(|other| other.id == 0 && other.appearance.is_reflection);
    let solid_bounds: Vec<_> = solids
        .iter()
        .map(|other| other.get_bounds().expand_by(margin_px))
        .filter(|other| other.bottom > waterline_row)
        .collect();
    // A row of obstacle that continues to both sides is a quay or a pontoon in front of the object.
    let is_exempt = |mask: &GrayImage, x: u32, y: u32| {
        let is_obstacle = |column: f32| {
            mask.get_pixel_checked((column as u32).min(mask.width() - 1), y).is_some_and(|label| label[0] == OBSTACLE)
        };
        (is_obstacle(mirror_bounds.left - 1.0) && is_obstacle(mirror_bounds.right + 1.0))
            || is_in_any(&solid_bounds, x, y)
    };
    for region in reflections.iter().map(|other| widen_box(other.get_bounds(), margin_px)).chain([mirror_bounds]) {
        replace_label(mask, region.intersect_with(inner_bounds), [OBSTACLE, WATER], is_exempt);
    }
    replace_label(
        mask,
        BoundingBox { top: waterline_row + margin_px, ..mirror_bounds },
        [OBSTACLE, UNKNOWN],
        is_exempt,
    );
}

/// The first row below `object`, by this frame's contact point or by the filtered range, whichever is higher.
fn find_waterline_row(object: &Obstacle, plane: &GroundPlane) -> Option<f32> {
    let (sin, cos) = plane.compute_bearing_rad(object.contact_px).sin_cos();
    let [_, filtered_row] =
        plane.project_position(Point2::new(cos, sin) * MIN_FILTERED_RANGE_FRACTION * object.range_m?)?;
    let min_row = object.get_center_px()[1] - object.box_px[3] / 4.0;
    Some((filtered_row.max(min_row).min(object.contact_px[1]) as f32 + 0.5).ceil())
}

/// The mask of a detected obstacle can exceed the detector's box by a fraction of its shorter side.
fn widen_box(bounds: BoundingBox, margin_px: f32) -> BoundingBox {
    let [width, height] = bounds.get_size();
    bounds.expand_by(margin_px + BOX_ERROR_FRACTION * width.min(height))
}

fn is_in_any(boxes: &[BoundingBox], x: u32, y: u32) -> bool {
    boxes.iter().any(|bounds| bounds.contains_point([x as f32, y as f32]))
}

/// Replaces the first label by the second in `bounds`, except at the columns and rows that `is_exempt` selects.
fn replace_label(
    mask: &mut Cow<GrayImage>,
    bounds: BoundingBox,
    [label, replacement]: [u8; 2],
    is_exempt: impl Fn(&GrayImage, u32, u32) -> bool,
) {
    let bounds = bounds.intersect_with(BoundingBox::from_image_size(mask.dimensions()));
    for y in bounds.top as u32..bounds.bottom.ceil() as u32 {
        for x in bounds.left as u32..bounds.right.ceil() as u32 {
            if mask[(x, y)][0] == label && !is_exempt(mask, x, y) {
                mask.to_mut()[(x, y)][0] = replacement;
            }
        }
    }
}
