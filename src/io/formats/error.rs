//! The reasons for which a file cannot be read or written.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use thiserror::Error;

use super::mat::MatError;
use crate::config::ConfigError;
use crate::imgproc::ImageError;

/// A [`FormatError`] with the path of its file.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum FileError {
    #[error("cannot read {}", path.display())]
    Read { path: PathBuf, source: Box<FormatError> },
    #[error("cannot write {}", path.display())]
    Write { path: PathBuf, source: Box<FormatError> },
    #[error("skipped a part of {}", path.display())]
    Partial { path: PathBuf, source: Box<FormatError> },
    #[error("{} is a result that Sightline wrote, not ground truth", .0.display())]
    OwnResult(PathBuf),
    /// The error of a file that several images depend on.
    #[error(transparent)]
    Shared(#[from] Arc<FileError>),
}

impl FileError {
    /// Returns a function for `map_err` that attributes an error to reading `path`.
    pub fn with_read_path<E: Into<FormatError>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |error| Self::Read { path: path.into(), source: Box::new(error.into()) }
    }

    /// Returns a function for `map_err` that attributes an error to writing `path`.
    pub fn with_write_path<E: Into<FormatError>>(path: impl Into<PathBuf>) -> impl FnOnce(E) -> Self {
        move |error| Self::Write { path: path.into(), source: Box::new(error.into()) }
    }
}

/// Invalid or inaccessible file content.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum FormatError {
    #[error("no line is a header with the column {0}")]
    MissingHeader(&'static str),
    #[error("the column {0} is missing")]
    MissingColumn(&'static str),
    #[error("the column {0} occurs twice")]
    DuplicateColumn(&'static str),
    #[error("line {line} has more values than the header has columns")]
    TooManyCells { line: u64 },
    #[error("line {line} has a quotation mark that is not closed")]
    UnclosedQuote { line: u64 },
    #[error("line {line} is truncated")]
    TruncatedLine { line: u64 },
    #[error("{0} more lines are invalid")]
    MoreInvalidLines(usize),
    #[error("the entry of {name} is invalid: {reason}")]
    InvalidEntry { name: String, reason: String },
    #[error("line {line}: {column} is {value:?}, but must be {expected}")]
    InvalidCell { line: u64, column: &'static str, value: String, expected: &'static str },
    #[error("the header must have the columns qx, qy, qz and qw, or ax, ay and az")]
    MissingImuColumns,
    #[error("the header must have the columns qx, qy, qz and qw, or yaw_deg")]
    MissingHeadingColumns,
    #[error("line {line}: the quaternion qx, qy, qz, qw has the norm {norm:.3}, but must have the norm 1")]
    InvalidQuaternion { line: u64, norm: f64 },
    #[error("line {line} is invalid")]
    InvalidLine { line: u64, source: Box<FormatError> },
    #[error("the scan must have a positive angle_increment, and as many values in in_view as in ranges")]
    InvalidTrueScan,
    #[error("the file does not start with two angles in radians")]
    InvalidAngles,
    #[error("the mask has the value {0}, but class labels must be at most 255")]
    MaskValueTooLarge(u16),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error(transparent)]
    Image(#[from] ImageError),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Json(#[from] serde_json::Error),
    #[error(transparent)]
    Mat(#[from] MatError),
    #[error(transparent)]
    Tiff(#[from] tiff::TiffError),
    #[error(transparent)]
    Yaml(#[from] serde_yaml::Error),
}
