//! The inputs of the tracker for one frame.

use image::GrayImage;

use super::kinematics::MetricView;
use crate::estimation::{EgoState, FrameMotion};
use crate::geometry::{Camera, GroundPlane, Rotation};

/// A frame, with all that is known about the camera's motion.
#[derive(Clone, Copy)]
pub struct TrackingFrame<'a> {
    /// The relation of the image to the previous one.
    pub motion: &'a FrameMotion,
    /// The segmentation.
    pub mask: &'a GrayImage,
    /// The camera's planar motion.
    pub ego: &'a EgoState,
    /// The camera and its rotation since the previous frame, if sensors measure all three axes.
    pub measured_rotation: Option<(&'a Camera, Rotation)>,
    /// The water surface, if the frame has ranges.
    pub plane: Option<&'a GroundPlane>,
}

impl TrackingFrame<'_> {
    pub(super) fn get_metric_view(&self) -> Option<MetricView<'_>> {
        self.plane.map(|plane| MetricView { plane, ego: self.ego })
    }
}
