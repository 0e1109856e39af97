//! Writes the output of a simulator as a labelled dataset.

use std::fs;
use std::path::{Path, PathBuf};

use image::{GrayImage, RgbImage};
use thiserror::Error;

use super::image_directory::{CALIBRATION_FILE, IMU_FILE, MASK_DIRECTORY, ODOMETRY_FILE};
use crate::estimation::{ImuSample, OdometrySample};
use crate::geometry::Calibration;
use crate::io::formats::calibration::write_calibration;
use crate::io::formats::imu_csv::{create_imu_log, write_imu_sample};
use crate::io::formats::odometry_csv::{create_odometry_log, write_odometry_sample};
use crate::io::formats::sensor_log::SensorLogWriter;
use crate::io::formats::{FileError, IMAGE_DIRECTORY, write_png};

/// A dataset that cannot be created.
#[derive(Debug, Error)]
#[allow(missing_docs)]
pub enum DatasetError {
    #[error("{} is not empty; choose a new directory", .0.display())]
    NotEmpty(PathBuf),
    #[error(transparent)]
    File(#[from] FileError),
}

/// Writes a directory of images with masks, a calibration and sensor samples, which opens as a recording.
pub struct DatasetWriter {
    directory: PathBuf,
    imu_writer: SensorLogWriter,
    /// Created with the first sample.
    odometry_writer: Option<SensorLogWriter>,
}

impl DatasetWriter {
    /// Starts a dataset in `directory`, which must be new or empty.
    pub fn create(directory: &Path, calibration: &Calibration) -> Result<Self, DatasetError> {
        if fs::read_dir(directory).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(DatasetError::NotEmpty(directory.into()));
        }
        for name in [IMAGE_DIRECTORY, MASK_DIRECTORY] {
            fs::create_dir_all(directory.join(name)).map_err(FileError::with_write_path(directory))?;
        }
        write_calibration(&directory.join(CALIBRATION_FILE), calibration)?;
        Ok(Self {
            directory: directory.into(),
            imu_writer: create_imu_log(&directory.join(IMU_FILE))?,
            odometry_writer: None,
        })
    }

    /// Writes an odometry sample.
    pub fn write_odometry(&mut self, sample: &OdometrySample) -> Result<(), FileError> {
        let writer = match &mut self.odometry_writer {
            Some(writer) => writer,
            None => self.odometry_writer.insert(create_odometry_log(&self.directory.join(ODOMETRY_FILE))?),
        };
        write_odometry_sample(writer, sample)
    }

    /// Writes an image, its ground-truth mask, and the IMU samples since the previous image. `name` ends in `.png`.
    pub fn write_frame(
        &mut self,
        name: &str,
        image: &RgbImage,
        mask: &GrayImage,
        imu_samples: &[ImuSample],
    ) -> Result<(), FileError> {
        imu_samples.iter().try_for_each(|sample| write_imu_sample(&mut self.imu_writer, sample))?;
        write_png(&self.directory.join(MASK_DIRECTORY).join(name), mask)?;
        write_png(&self.directory.join(IMAGE_DIRECTORY).join(name), image)
    }
}
