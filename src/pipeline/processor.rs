//! The trait that every analysis implements.

use std::path::PathBuf;

use image::GrayImage;
use serde::Serialize;
use thiserror::Error;

use super::resources::{ReadFile, ResourceError};
use super::sensor_data::SensorData;
use super::status::Status;
use crate::config::{Config, ConfigError};
use crate::estimation::ImuConfig;
use crate::imgproc::{Frame, IdImage, ImageError};
use crate::inference::InferenceError;

/// A failure to create a processor or to process a frame.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum PipelineError {
    #[error("cannot load `{key}` from {}", path.display())]
    Resource { key: &'static str, path: PathBuf, source: Box<ResourceError> },
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Inference(#[from] InferenceError),
}

/// An image of a result that holds one label per pixel.
pub enum LabelImage<'a> {
    /// Class labels.
    Mask(&'a GrayImage),
    /// Region ids.
    Ids(&'a IdImage),
}

/// A stateful analysis of a stream of frames. A node and its subcommand wrap the same implementation.
///
/// The same frames in the same order give the same results, whatever the load or the thread count.
pub trait Processor: Sized + Send {
    /// The parameters.
    type Config: Config + PartialEq + AsRef<ImuConfig>;
    /// The result for one frame. Its serialized form is a line of `frames.jsonl`.
    type Output: Serialize;
    /// The name of the node, which selects the section of a parameter file and prefixes the topics.
    const NODE_NAME: &str;
    /// The names of the images that [`Self::list_label_images`] returns, in the same order.
    const LABEL_IMAGE_NAMES: &[&str];

    /// Validates `config`, and loads the files that it names through `read_file`.
    fn create(config: &Self::Config, read_file: ReadFile) -> Result<Self, PipelineError>;

    /// Takes over what the processor with the previous parameters has learned about its surroundings.
    fn inherit_state(&mut self, _previous: Self) {}

    /// Processes the next frame.
    fn process(&mut self, frame: &Frame, sensors: &SensorData) -> Result<Self::Output, PipelineError>;

    /// Lists the diagnostics of a result.
    fn list_statuses(&self, output: &Self::Output) -> Vec<Status>;

    /// Lists the label images of a result.
    fn list_label_images(output: &Self::Output) -> Vec<LabelImage<'_>>;
}
