//! IMU samples as CSV.

use std::path::Path;

use super::csv_table::{Column, Row, Table};
use super::sensor_log::{
    ORIENTATION_COLUMNS, SampleColumns, SensorLog, SensorLogWriter, find_column_group, parse_components,
};
use super::{FileError, FormatError};
use crate::estimation::ImuSample;
use crate::time::Stamp;

const ANGULAR_VELOCITY_COLUMNS: [&str; 3] = ["gx", "gy", "gz"];
const ACCELERATION_COLUMNS: [&str; 3] = ["ax", "ay", "az"];

/// The columns of each measurement, which are empty if the file does not have it.
struct ImuColumns {
    orientation: Vec<Column>,
    angular_velocity: Vec<Column>,
    acceleration: Vec<Column>,
}

/// Reads an IMU file. An invalid line loses only its own sample.
pub fn read_imu_log(path: &Path) -> Result<SensorLog<ImuSample>, FileError> {
    SensorLog::read::<ImuColumns>(path)
}

/// Creates an IMU file with all columns.
pub fn create_imu_log(path: &Path) -> Result<SensorLogWriter, FileError> {
    SensorLogWriter::create(path, &[&ORIENTATION_COLUMNS, &ANGULAR_VELOCITY_COLUMNS, &ACCELERATION_COLUMNS])
}

/// Appends a sample to a file from [`create_imu_log`].
pub fn write_imu_sample(writer: &mut SensorLogWriter, sample: &ImuSample) -> Result<(), FileError> {
    let ImuSample { stamp, orientation, angular_velocity, acceleration } = sample;
    writer.write_sample(*stamp, &[orientation, angular_velocity.as_slice(), acceleration.as_slice()])
}

impl SampleColumns for ImuColumns {
    type Sample = ImuSample;

    fn locate_in_table(table: &Table) -> Result<Self, FormatError> {
        let columns = Self {
            orientation: find_column_group(table, &ORIENTATION_COLUMNS)?,
            angular_velocity: find_column_group(table, &ANGULAR_VELOCITY_COLUMNS)?,
            acceleration: find_column_group(table, &ACCELERATION_COLUMNS)?,
        };
        if columns.orientation.is_empty() && columns.acceleration.is_empty() {
            return Err(FormatError::MissingImuColumns);
        }
        Ok(columns)
    }

    fn parse_sample(&self, row: &Row, stamp: Stamp) -> Result<ImuSample, FormatError> {
        Ok(ImuSample {
            stamp,
            orientation: parse_components(row, &self.orientation)?,
            angular_velocity: parse_components::<3>(row, &self.angular_velocity)?.into(),
            acceleration: parse_components::<3>(row, &self.acceleration)?.into(),
        })
    }
}
