//! Recognizes the robot's own hull without a configured mask: by its motion on video, and by its position otherwise.

use image::GrayImage;
use ndarray::Array2;

use super::bounding_box::BoundingBox;
use super::obstacle::{BuoyColor, Obstacle};
use crate::estimation::FrameMotion;
use crate::imgproc::{CellIndex, ConnectedComponent, ImageMotion, Thumbnail, UNKNOWN, label_connected_components};
use crate::perception::water::{OBSTACLE, WATER};

/// A bow enters from the bottom edge and ends below this fraction of the image's height. A hull ahead that is near
/// enough to touch the bottom edge rises higher.
const MIN_BOW_TOP_FRACTION: f32 = 0.45;
/// The limit if water is visible beyond the bow, as for a camera that looks down on a long foredeck.
const MIN_SURROUNDED_BOW_TOP_FRACTION: f32 = 0.25;
const WATER_PROBE_HEIGHT_FRACTION: f32 = 0.03;
/// A box reaches the bottom edge if it ends below this fraction of the height, or if the mask below it is this solid.
const MIN_BOW_BOTTOM_FRACTION: f32 = 0.95;
const MIN_DECK_OBSTACLE_FRACTION: f32 = 0.8;
/// A buoy at the bottom edge is reported if it is this confident, narrower than a rounded bow, and not black like a pontoon.
const MIN_NEAR_BUOY_CONFIDENCE: f64 = 0.7;
const MAX_NEAR_BUOY_WIDTH_FRACTION: f32 = 0.2;
/// Two frames are compared once roll or pitch has moved the world this far, which exceeds the alignment's noise.
const MIN_VERTICAL_SHIFT_CELLS: f32 = 0.8;
/// A boat that is being followed stays fixed under yaw, but never under roll or pitch. A comparison in which the
/// horizontal shift is larger than this multiple of the vertical one is therefore discarded.
const MAX_HORIZONTAL_SHIFT_RATIO: f32 = 2.0;
/// A hypothesis about the motion of a region wins if the other's residual is larger by this factor and by this sum.
const MIN_RESIDUAL_RATIO: f32 = 1.4;
const MIN_RESIDUAL_DIFFERENCE: f32 = 1.0;
/// A comparison adds 1 to the score of a fixed cell and subtracts the penalty from that of a free one.
const MIN_EGO_SCORE: u8 = 4;
const MAX_EGO_SCORE: u8 = 8;
const FREE_CELL_PENALTY: u8 = 2;
/// After a discontinuity, the mask is discarded if the hull's appearance differs by more than this mean residual.
const MAX_HULL_RESIDUAL: f32 = 0.3;

/// Whether `obstacle` has the position of the robot's own bow, or of a fitting on it, in the segmentation `mask`.
pub fn is_possible_bow(obstacle: &Obstacle, mask: &GrayImage) -> bool {
    let (bounds, height) = (obstacle.get_bounds(), mask.height() as f32);
    let is_buoy = obstacle.color.is_some_and(|color| color != BuoyColor::Black)
        && obstacle.confidence >= MIN_NEAR_BUOY_CONFIDENCE
        && bounds.get_size()[0] < MAX_NEAR_BUOY_WIDTH_FRACTION * mask.width() as f32;
    let middle = bounds.select_section([0.25, 0.75], [0.0, 1.0]);
    let above = BoundingBox { top: bounds.top - WATER_PROBE_HEIGHT_FRACTION * height, bottom: bounds.top, ..middle };
    let below = BoundingBox { top: bounds.bottom, bottom: height, ..middle };
    let reaches_bottom = bounds.bottom > MIN_BOW_BOTTOM_FRACTION * height
        || below.compute_label_fraction(mask, OBSTACLE) > MIN_DECK_OBSTACLE_FRACTION;
    reaches_bottom && !is_buoy && is_low_enough(bounds.top / height, above.compute_label_fraction(mask, WATER) > 0.5)
}

fn is_low_enough(top_fraction: f32, has_water_above: bool) -> bool {
    top_fraction > if has_water_above { MIN_SURROUNDED_BOW_TOP_FRACTION } else { MIN_BOW_TOP_FRACTION }
}

/// Learns which obstacles at the bottom edge stay fixed in the image while the world rolls and pitches.
#[derive(Default)]
pub struct LearnedEgoMask {
    /// An earlier frame, and the transform from the latest frame to it.
    reference: Option<(Thumbnail, ImageMotion)>,
    /// For each cell of the thumbnail, the accumulated evidence that it shows the robot.
    scores: Array2<u8>,
}

impl LearnedEgoMask {
    /// Learns from the next valid frame, whose segmentation is `mask`.
    pub fn update(&mut self, frame: &FrameMotion, mask: &GrayImage) {
        let thumbnail = &frame.thumbnail;
        match (self.reference.take(), frame.motion.filter(|_| frame.is_continuous)) {
            (Some((reference, previous_motion)), Some(frame_motion)) => {
                let motion = frame_motion.compose_with(previous_motion);
                let [horizontal_cells, vertical_cells] = compute_shifts_cells(motion, thumbnail);
                if horizontal_cells <= MAX_HORIZONTAL_SHIFT_RATIO * vertical_cells.max(MIN_VERTICAL_SHIFT_CELLS) {
                    if vertical_cells < MIN_VERTICAL_SHIFT_CELLS {
                        self.reference = Some((reference, motion));
                        return;
                    }
                    self.update_scores(&Residuals::compute(thumbnail, &reference, motion), mask);
                }
            }
            (Some((reference, _)), None) if self.is_hull_unchanged(thumbnail, &reference) => {}
            _ => self.scores = Array2::zeros(thumbnail.colors.dim()),
        }
        self.reference = Some((thumbnail.clone(), ImageMotion::IDENTITY));
    }

    /// Sets the obstacle pixels in and next to the learned cells to [`UNKNOWN`].
    pub fn apply(&self, mask: &mut GrayImage) {
        let (row_count, column_count) = self.scores.dim();
        let (width, height) = (mask.width() as usize, mask.height() as usize);
        let mut is_ego = Array2::from_elem(self.scores.dim(), false);
        for [row, column] in self.iter_ego_cells() {
            let rows = row.saturating_sub(1)..(row + 2).min(row_count);
            is_ego.slice_mut(ndarray::s![rows, column.saturating_sub(1)..(column + 2).min(column_count)]).fill(true);
        }
        let labels: &mut [u8] = mask;
        for ((row, column), _) in is_ego.indexed_iter().filter(|&(_, &is_ego)| is_ego) {
            for y in row * height / row_count..(row + 1) * height / row_count {
                let span = &mut labels[y * width..][column * width / column_count..(column + 1) * width / column_count];
                span.iter_mut().for_each(|label| *label = if *label == OBSTACLE { UNKNOWN } else { *label });
            }
        }
    }

    fn iter_ego_cells(&self) -> impl Iterator<Item = CellIndex> {
        self.scores.indexed_iter().filter(|&(_, &score)| score >= MIN_EGO_SCORE).map(|(index, _)| index.into())
    }

    fn is_hull_unchanged(&self, thumbnail: &Thumbnail, reference: &Thumbnail) -> bool {
        let residuals = thumbnail.compute_residuals(reference, ImageMotion::IDENTITY);
        let hull_residuals: Vec<f32> = self.iter_ego_cells().filter_map(|cell| residuals[cell]).collect();
        hull_residuals.iter().sum::<f32>() < MAX_HULL_RESIDUAL * hull_residuals.len() as f32
    }

    fn update_scores(&mut self, residuals: &Residuals, mask: &GrayImage) {
        let labels = sample_labels(mask, self.scores.dim());
        let (candidates, background): (Vec<_>, Vec<_>) =
            label_connected_components(&labels).into_iter().partition(|component| is_bow_shaped(component, &labels));
        // Waves can pull the alignment along while the camera is at rest, so only sky and land show that it moves.
        let distant_cells =
            background.iter().filter(|component| component.label != WATER).flat_map(ConnectedComponent::iter_cells);
        if residuals.classify_motion(distant_cells) != Some(RegionMotion::WithWorld) {
            return;
        }
        for component in &candidates {
            match residuals.classify_motion(component.iter_cells()) {
                Some(RegionMotion::WithCamera) => self.add_to_scores(component, 1),
                Some(RegionMotion::WithWorld) => self.add_to_scores(component, -FREE_CELL_PENALTY.cast_signed()),
                None => {}
            }
        }
        for component in background.iter().filter(|component| component.label != OBSTACLE) {
            self.add_to_scores(component, -FREE_CELL_PENALTY.cast_signed());
        }
    }

    fn add_to_scores(&mut self, component: &ConnectedComponent, change: i8) {
        for cell in component.iter_cells() {
            self.scores[cell] = self.scores[cell].saturating_add_signed(change).min(MAX_EGO_SCORE);
        }
    }
}

#[derive(PartialEq)]
enum RegionMotion {
    WithCamera,
    WithWorld,
}

/// The differences from the reference frame, with and without compensating the world's motion.
struct Residuals {
    aligned: Array2<Option<f32>>,
    unaligned: Array2<Option<f32>>,
}

impl Residuals {
    fn compute(thumbnail: &Thumbnail, reference: &Thumbnail, motion: ImageMotion) -> Self {
        Self {
            aligned: thumbnail.compute_residuals(reference, motion),
            unaligned: thumbnail.compute_residuals(reference, ImageMotion::IDENTITY),
        }
    }

    /// `None` if both hypotheses fit about equally well.
    fn classify_motion(&self, cells: impl Iterator<Item = CellIndex>) -> Option<RegionMotion> {
        let pairs = cells.filter_map(|cell| self.aligned[cell].zip(self.unaligned[cell]));
        let (aligned, unaligned) = pairs.fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1));
        let is_clearly_smaller =
            |residual: f32, other: f32| MIN_RESIDUAL_RATIO * residual + MIN_RESIDUAL_DIFFERENCE < other;
        if is_clearly_smaller(unaligned, aligned) {
            return Some(RegionMotion::WithCamera);
        }
        is_clearly_smaller(aligned, unaligned).then_some(RegionMotion::WithWorld)
    }
}

/// Computes the largest horizontal and vertical shift in the middle of the left and the right border.
fn compute_shifts_cells(motion: ImageMotion, thumbnail: &Thumbnail) -> [f32; 2] {
    let (row_count, column_count) = thumbnail.colors.dim();
    let transform = motion.to_grid_transform((column_count, row_count), thumbnail.aspect_ratio);
    let y = row_count as f32 / 2.0;
    [0.0, column_count as f32 - 1.0].into_iter().fold([0.0; 2], |[horizontal, vertical]: [f32; 2], x| {
        let (moved_x, moved_y) = transform(x, y);
        [horizontal.max((moved_x - x).abs()), vertical.max((moved_y - y).abs())]
    })
}

fn sample_labels(mask: &GrayImage, (row_count, column_count): (usize, usize)) -> Array2<u8> {
    let get_center = |index: usize, count: usize, side: u32| (2 * index as u32 + 1) * side / (2 * count as u32);
    Array2::from_shape_fn((row_count, column_count), |(row, column)| {
        mask[(get_center(column, column_count, mask.width()), get_center(row, row_count, mask.height()))][0]
    })
}

fn is_bow_shaped(component: &ConnectedComponent, labels: &Array2<u8>) -> bool {
    let top_run = &component.runs[0];
    let has_water_above = top_run.row > 0 && labels[[top_run.row - 1, top_run.columns.start]] == WATER;
    component.label == OBSTACLE
        && component.get_row_range().end == labels.nrows()
        && is_low_enough(top_run.row as f32 / labels.nrows() as f32, has_water_above)
}
