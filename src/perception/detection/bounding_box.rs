//! Axis-aligned boxes in image coordinates.

use image::{GenericImageView, GrayImage};

/// A box is sampled on a grid of at most this many points a side, so that the cost does not grow with its area.
const MAX_SAMPLES_PER_SIDE: u32 = 24;

/// A box whose integer coordinates are pixel boundaries.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct BoundingBox {
    pub left: f32,
    pub top: f32,
    pub right: f32,
    pub bottom: f32,
}

impl BoundingBox {
    /// Converts left, top, width and height.
    pub fn from_xywh(box_px: [f64; 4]) -> Self {
        let [left, top, width, height] = box_px.map(|value| value as f32);
        Self { left, top, right: left + width, bottom: top + height }
    }

    /// Converts a center, and a width and height.
    pub fn from_center([x, y]: [f32; 2], [width, height]: [f32; 2]) -> Self {
        Self { left: x - width / 2.0, top: y - height / 2.0, right: x + width / 2.0, bottom: y + height / 2.0 }
    }

    /// The box of a complete image.
    pub fn from_image_size((width, height): (u32, u32)) -> Self {
        Self { left: 0.0, top: 0.0, right: width as f32, bottom: height as f32 }
    }

    /// Converts to left, top, width and height in whole pixels.
    pub fn to_xywh(self) -> [f64; 4] {
        let [left, top, right, bottom] =
            [self.left, self.top, self.right, self.bottom].map(|edge| f64::from(edge.round()));
        [left, top, (right - left).max(1.0), (bottom - top).max(1.0)]
    }

    /// The width and height, which are 0 for an empty box.
    pub fn get_size(self) -> [f32; 2] {
        [(self.right - self.left).max(0.0), (self.bottom - self.top).max(0.0)]
    }

    /// The column and row of the center.
    pub fn get_center(self) -> [f32; 2] {
        [self.left.midpoint(self.right), self.top.midpoint(self.bottom)]
    }

    /// The area in square pixels.
    pub fn get_area(self) -> f32 {
        let [width, height] = self.get_size();
        width * height
    }

    /// Returns the part of this box that is inside `other`.
    pub fn intersect_with(self, other: Self) -> Self {
        Self {
            left: self.left.max(other.left),
            top: self.top.max(other.top),
            right: self.right.min(other.right),
            bottom: self.bottom.min(other.bottom),
        }
    }

    /// Moves each side outward by `margin_px`.
    pub fn expand_by(self, margin_px: f32) -> Self {
        Self::from_center(self.get_center(), self.get_size().map(|side_px| side_px + 2.0 * margin_px))
    }

    /// Whether the box contains a point.
    pub fn contains_point(self, [x, y]: [f32; 2]) -> bool {
        (self.left..self.right).contains(&x) && (self.top..self.bottom).contains(&y)
    }

    /// Returns the section between two fractions of the width and two of the height, which may exceed 0 to 1.
    pub fn select_section(self, [left, right]: [f32; 2], [top, bottom]: [f32; 2]) -> Self {
        let [width, height] = self.get_size();
        Self {
            left: self.left + left * width,
            top: self.top + top * height,
            right: self.left + right * width,
            bottom: self.top + bottom * height,
        }
    }

    /// Computes the intersection over union.
    pub fn compute_iou(self, other: Self) -> f32 {
        let intersection = self.intersect_with(other).get_area();
        intersection / (self.get_area() + other.get_area() - intersection).max(f32::EPSILON)
    }

    /// Computes the fraction of this box's area that is inside `other`.
    pub fn compute_fraction_inside(self, other: Self) -> f32 {
        self.intersect_with(other).get_area() / self.get_area().max(f32::EPSILON)
    }

    /// Samples the pixels of `image` on a regular grid over the visible part of the box.
    pub fn sample_pixels<I: GenericImageView>(self, image: &I) -> impl Iterator<Item = I::Pixel> {
        let visible = self.intersect_with(Self::from_image_size(image.dimensions()));
        let [columns, rows] =
            [(visible.left, visible.get_size()[0]), (visible.top, visible.get_size()[1])].map(|(start, length)| {
                let count = (length.ceil() as u32).min(MAX_SAMPLES_PER_SIDE);
                (0..count).map(move |index| (start + length * (index as f32 + 0.5) / count as f32) as u32)
            });
        let (max_x, max_y) = (image.width() - 1, image.height() - 1);
        rows.flat_map(move |y| columns.clone().map(move |x| image.get_pixel(x.min(max_x), y.min(max_y))))
    }

    /// Computes the fraction of the box's visible pixels that have `label` in `mask`; 0 if none is visible.
    pub fn compute_label_fraction(self, mask: &GrayImage, label: u8) -> f32 {
        let (match_count, sample_count) = self
            .sample_pixels(mask)
            .fold((0_u16, 0_u16), |(matches, samples), pixel| (matches + u16::from(pixel[0] == label), samples + 1));
        f32::from(match_count) / f32::from(sample_count.max(1))
    }
}
