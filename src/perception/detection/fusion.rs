//! Combines the detector's objects with the segmentation, so that each object is reported once and is in the mask.

use image::{GrayImage, RgbImage};

use super::bounding_box::BoundingBox;
use super::detector::{Detection, MIN_SAME_OBJECT_IOU};
use super::mask_obstacles::refine_waterline_row;
use super::obstacle::{Obstacle, ObstacleClass};
use crate::geometry::Pixel;
use crate::imgproc::UNKNOWN;
use crate::perception::water::{OBSTACLE, WATER};
use crate::round_to_thousandths;

/// The minimum scores of a detection that no obstacle of the mask confirms, chosen on held-out training images.
const MIN_BOAT_SCORE: f32 = 0.45;
const MIN_BUOY_SCORE: f32 = 0.5;
const MIN_PERSON_SCORE: f32 = 0.6;
const MIN_LARGE_BOAT_SCORE: f32 = 0.25;
/// A house or a rock at the water edge resembles a boat that is lower than this.
const SMALL_BOAT_HEIGHT_PX: f32 = 16.0;
const MIN_SMALL_BOAT_SCORE: f32 = 0.6;
/// A detection that the segmentation sees as open water is often a wave.
const MIN_OPEN_WATER_FRACTION: f32 = 0.95;
const MIN_OPEN_WATER_SCORE: f32 = 0.68;
/// So is one that is smaller than the specified objects.
const MIN_OBJECT_SIZE_PX: f32 = 8.0;
const MIN_UNDERSIZED_SCORE: f32 = 0.8;
/// The segmentation does not miss an object that covers this fraction of the image, so it must agree with one.
const LARGE_AREA_FRACTION: f32 = 0.03;
const MIN_LARGE_OBJECT_OBSTACLE_FRACTION: f32 = 0.2;
/// From this fraction of the image, about 16x16 cells, the segmentation outlines an object more accurately than its box.
const OUTLINED_AREA_FRACTION: f32 = 0.005;
/// A smaller object is outlined if its mask reaches this far down its box, and has water beside it this much higher.
const MIN_OUTLINE_HEIGHT_FRACTION: f32 = 0.45;
const SIDE_PROBE_HEIGHT_FRACTION: f32 = 0.1;
/// A hull of this size can hide all the water around it.
const DOMINANT_AREA_FRACTION: f32 = 0.2;
/// Any other object needs water around its lower edge, within the larger of these fractions of its own height and of
/// the image's. This rejects buildings and vehicles on land.
const WATERLINE_MARGIN_BOX_FRACTION: f32 = 0.25;
const WATERLINE_MARGIN_IMAGE_FRACTION: f32 = 0.02;
const MIN_WATERLINE_WATER_FRACTION: f32 = 0.05;
/// A detection with this fraction inside a larger one may be a part of it, unless its score is higher by the margin.
const MIN_PART_CONTAINMENT: f32 = 0.7;
const PART_SCORE_MARGIN: f32 = 0.2;
/// An object of another class is in front of the larger one if it is this much smaller, and at its lower edge.
const MAX_FOREGROUND_AREA_RATIO: f32 = 0.2;
const FOREGROUND_HEIGHT_FRACTION: f32 = 0.15;
/// An obstacle of the mask belongs to a detection if most of it is in this section, which includes the reflection.
const DUPLICATE_SECTION: [[f32; 2]; 2] = [[-0.15, 1.15], [-0.15, 1.5]];
/// A mask obstacle of this confidence in this upper fraction of a buoy's box is the buoy, and the rest is its reflection.
const MIN_BODY_CONFIDENCE: f64 = 0.85;
const MAX_UNREFLECTED_HEIGHT_FRACTION: f32 = 0.5;
/// The section of a box that the object fills whatever its shape. It is added to the mask if most of that is water.
const CORE_SECTION: [[f32; 2]; 2] = [[0.3, 0.7], [0.5, 0.9]];
/// A mask that ends more than this fraction of the height below a box includes a reflection or a nearer object.
const MAX_WATERLINE_OFFSET_FRACTION: f64 = 0.25;
/// The search radius for the waterline of an object that only the detector finds is based on this many image rows.
const WATERLINE_CELL_FRACTION: f64 = 1.0 / 192.0;

/// Returns the accepted `detections` and the `mask_obstacles` that none of them explains, in descending order of
/// confidence and with the shore last. Marks as obstacle in `mask` each accepted detection that it lacks.
pub fn fuse_obstacles(
    detections: &[Detection],
    mut mask_obstacles: Vec<Obstacle>,
    image: &RgbImage,
    mask: &mut GrayImage,
) -> Vec<Obstacle> {
    let detections = correct_boxes(detections, &mask_obstacles);
    let is_accepted = |detection: &&Detection| {
        let is_confirmed =
            find_match(detection, &mask_obstacles).is_some_and(|obstacle| obstacle.class_name == ObstacleClass::Other);
        (is_confirmed || detection.get_score() >= get_min_score(detection, mask))
            && is_consistent_with_mask(detection.bounds, mask)
    };
    let accepted: Vec<&Detection> = detections.iter().filter(is_accepted).collect();
    let objects: Vec<&Detection> =
        accepted.iter().copied().filter(|part| !accepted.iter().any(|parent| is_part_of(part, parent))).collect();
    let mut obstacles: Vec<Obstacle> = objects
        .iter()
        .map(|object| create_obstacle(object, find_match(object, &mask_obstacles), image, mask))
        .collect();
    for object in &objects {
        add_to_mask(object, mask);
    }
    mask_obstacles.retain(|obstacle| !objects.iter().any(|object| is_explained_by(obstacle, object)));
    obstacles.append(&mut mask_obstacles);
    let is_shore = |obstacle: &Obstacle| obstacle.class_name == ObstacleClass::Shore;
    obstacles.sort_by(|a, b| is_shore(a).cmp(&is_shore(b)).then(b.confidence.total_cmp(&a.confidence)));
    obstacles
}

/// Replaces the box of a buoy by that of its mask obstacle if it is from an earlier frame, or if it includes the
/// reflection, which would halve the range.
fn correct_boxes(detections: &[Detection], mask_obstacles: &[Obstacle]) -> Vec<Detection> {
    let mut corrected: Vec<Detection> = Vec::new();
    for detection in detections {
        let upper_part = detection.bounds.select_section([0.0, 1.0], [0.0, MAX_UNREFLECTED_HEIGHT_FRACTION]);
        let is_unreflected_part = |bounds: BoundingBox| {
            bounds.compute_fraction_inside(upper_part) > MIN_PART_CONTAINMENT
                && bounds.get_size()[0] > upper_part.get_size()[0] / 2.0
        };
        let is_newer_box = |bounds: BoundingBox| {
            detection.is_propagated && bounds.compute_iou(detection.bounds) >= MIN_SAME_OBJECT_IOU
        };
        let is_body = |obstacle: &&Obstacle| {
            detection.class == ObstacleClass::Buoy
                && obstacle.class_name == ObstacleClass::Other
                && obstacle.confidence >= MIN_BODY_CONFIDENCE
                && (is_unreflected_part(obstacle.get_bounds()) || is_newer_box(obstacle.get_bounds()))
        };
        let bounds = mask_obstacles.iter().find(is_body).map_or(detection.bounds, Obstacle::get_bounds);
        if corrected.iter().all(|other| other.bounds != bounds) {
            corrected.push(Detection { bounds, ..*detection });
        }
    }
    corrected
}

fn compute_area_fraction(bounds: BoundingBox, mask: &GrayImage) -> f32 {
    bounds.get_area() / mask.len() as f32
}

fn get_min_score(detection: &Detection, mask: &GrayImage) -> f32 {
    let is_open_water = detection.bounds.compute_label_fraction(mask, WATER) > MIN_OPEN_WATER_FRACTION;
    let [_, height_px] = detection.bounds.get_size();
    match detection.class {
        _ if height_px < MIN_OBJECT_SIZE_PX => MIN_UNDERSIZED_SCORE,
        _ if is_open_water => MIN_OPEN_WATER_SCORE,
        ObstacleClass::Buoy => MIN_BUOY_SCORE,
        ObstacleClass::Person => MIN_PERSON_SCORE,
        _ if compute_area_fraction(detection.bounds, mask) >= LARGE_AREA_FRACTION => MIN_LARGE_BOAT_SCORE,
        _ if height_px < SMALL_BOAT_HEIGHT_PX => MIN_SMALL_BOAT_SCORE,
        _ => MIN_BOAT_SCORE,
    }
}

fn find_match<'a>(detection: &Detection, mask_obstacles: &'a [Obstacle]) -> Option<&'a Obstacle> {
    let overlaps =
        mask_obstacles.iter().map(|obstacle| (obstacle, obstacle.get_bounds().compute_iou(detection.bounds)));
    overlaps
        .filter(|&(_, iou)| iou >= MIN_SAME_OBJECT_IOU)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map(|(obstacle, _)| obstacle)
}

/// Whether the box is outside the ego mask and on the water.
fn is_consistent_with_mask(bounds: BoundingBox, mask: &GrayImage) -> bool {
    let area_fraction = compute_area_fraction(bounds, mask);
    let is_contradicted = area_fraction >= LARGE_AREA_FRACTION
        && bounds.compute_label_fraction(mask, OBSTACLE) < MIN_LARGE_OBJECT_OBSTACLE_FRACTION;
    let margin_px = (WATERLINE_MARGIN_BOX_FRACTION * bounds.get_size()[1])
        .max(WATERLINE_MARGIN_IMAGE_FRACTION * mask.height() as f32);
    let widened =
        bounds.select_section([-WATERLINE_MARGIN_BOX_FRACTION, 1.0 + WATERLINE_MARGIN_BOX_FRACTION], [0.0, 1.0]);
    let waterline = BoundingBox { top: bounds.bottom - margin_px, bottom: bounds.bottom + margin_px, ..widened };
    let is_afloat = area_fraction >= DOMINANT_AREA_FRACTION
        || waterline.compute_label_fraction(mask, WATER) >= MIN_WATERLINE_WATER_FRACTION;
    is_afloat && !is_contradicted && bounds.compute_label_fraction(mask, UNKNOWN) < 0.5
}

/// Whether `part` is a cabin, a fender or a crew member of `parent`.
fn is_part_of(part: &Detection, parent: &Detection) -> bool {
    let area_ratio = part.bounds.get_area() / parent.bounds.get_area();
    let is_in_foreground = part.class != parent.class
        && part.class != ObstacleClass::Person
        && area_ratio <= MAX_FOREGROUND_AREA_RATIO
        && part.bounds.bottom >= parent.bounds.bottom - FOREGROUND_HEIGHT_FRACTION * parent.bounds.get_size()[1];
    area_ratio < 1.0
        && part.bounds.compute_fraction_inside(parent.bounds) > MIN_PART_CONTAINMENT
        && part.get_score() < parent.get_score() + PART_SCORE_MARGIN
        && !is_in_foreground
}

fn is_explained_by(obstacle: &Obstacle, object: &Detection) -> bool {
    let [columns, rows] = DUPLICATE_SECTION;
    let bounds = obstacle.get_bounds();
    // An obstacle that starts below the object's waterline is nearer than it, so it is a separate one.
    let is_inside = bounds.top < object.bounds.bottom
        && bounds.compute_fraction_inside(object.bounds.select_section(columns, rows)) > 0.5;
    is_inside || bounds.compute_iou(object.bounds) >= MIN_SAME_OBJECT_IOU
}

fn create_obstacle(object: &Detection, matched: Option<&Obstacle>, image: &RgbImage, mask: &GrayImage) -> Obstacle {
    let box_px = object.bounds.to_xywh();
    let [left, top, width, height] = box_px;
    let mut obstacle = Obstacle {
        box_px,
        confidence: round_to_thousandths(f64::from(object.get_score())),
        class_name: object.class,
        color: object.color,
        contact_px: [left + (width - 1.0) / 2.0, top + height - 0.5],
        ..Obstacle::default()
    };
    if let Some(matched) = matched.filter(|matched| matched.class_name == ObstacleClass::Other) {
        obstacle.confidence = obstacle.confidence.max(matched.confidence);
    }
    // The segmentation locates the waterline more accurately than the box does, unless it includes the reflection.
    let mask_contact_px = match matched {
        Some(matched) => Some([matched.contact_px[0].clamp(left, left + width - 1.0), matched.contact_px[1]]),
        None => find_outlined_contact(object, mask),
    };
    let cell_height_px = WATERLINE_CELL_FRACTION * f64::from(image.height());
    let max_row = top + height + (MAX_WATERLINE_OFFSET_FRACTION * height).max(cell_height_px);
    obstacle.contact_px = (mask_contact_px.filter(|&[_, row]| row <= max_row))
        .unwrap_or_else(|| [obstacle.contact_px[0], refine_waterline_row(image, &obstacle, cell_height_px)]);
    obstacle
}

/// The contact point of an object that the segmentation resolves, so that its outline is more accurate than the box.
fn find_outlined_contact(object: &Detection, mask: &GrayImage) -> Option<Pixel> {
    let bounds = object.bounds;
    let is_large = compute_area_fraction(bounds, mask) >= OUTLINED_AREA_FRACTION;
    if is_large && bounds.compute_label_fraction(mask, OBSTACLE) >= MIN_LARGE_OBJECT_OBSTACLE_FRACTION {
        return find_lowest_obstacle_pixel(bounds.select_section(CORE_SECTION[0], [0.0, 1.0]), mask);
    }
    // An outline without water on both sides is that of the shore behind the object.
    let [x, y] =
        find_lowest_obstacle_pixel(bounds.select_section([0.0, 1.0], [MIN_OUTLINE_HEIGHT_FRACTION, 1.0]), mask)?;
    let row = (y as f32 - SIDE_PROBE_HEIGHT_FRACTION * bounds.get_size()[1]) as u32;
    let sides = bounds.select_section(DUPLICATE_SECTION[0], [0.0, 1.0]);
    let is_water = |column: f32| mask.get_pixel_checked(column as u32, row).is_none_or(|label| label[0] == WATER);
    (is_water(sides.left) && is_water(sides.right)).then_some([x, y])
}

/// Finds the middle of the lower edge of the lowest obstacle pixels in `bounds`.
fn find_lowest_obstacle_pixel(bounds: BoundingBox, mask: &GrayImage) -> Option<Pixel> {
    let columns = bounds.left as u32..(bounds.right.ceil() as u32).min(mask.width());
    (bounds.top as u32..(bounds.bottom.ceil() as u32).min(mask.height())).rev().find_map(|y| {
        let mut obstacle_columns = columns.clone().filter(|&x| mask[(x, y)][0] == OBSTACLE);
        let first = obstacle_columns.next()?;
        Some([f64::from(first.midpoint(obstacle_columns.next_back().unwrap_or(first))), f64::from(y) + 0.5])
    })
}

/// Fills the ellipse that is inscribed in the box, unless the segmentation already has the object's true outline.
fn add_to_mask(object: &Detection, mask: &mut GrayImage) {
    let (bounds, [columns, rows]) = (object.bounds, CORE_SECTION);
    if find_outlined_contact(object, mask).is_some()
        || bounds.select_section(columns, rows).compute_label_fraction(mask, OBSTACLE) >= 0.5
    {
        return;
    }
    let ([center_x, center_y], [width, height]) = (bounds.get_center(), bounds.get_size());
    for y in bounds.top as u32..(bounds.bottom.ceil() as u32).min(mask.height()) {
        let relative_y = (y as f32 + 0.5 - center_y) / (height / 2.0);
        let half_width = width / 2.0 * (1.0 - relative_y.powi(2)).max(0.0).sqrt();
        for x in (center_x - half_width).round() as u32..((center_x + half_width).round() as u32).min(mask.width()) {
            if mask[(x, y)][0] != UNKNOWN {
                mask[(x, y)][0] = OBSTACLE;
            }
        }
    }
}
