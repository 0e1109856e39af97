//! Odometry as CSV.

use std::path::Path;

use nalgebra::{Matrix6, Quaternion, Vector6};

use super::csv_table::{Column, Row, Table, parse_number};
use super::sensor_log::{
    ORIENTATION_COLUMNS, SampleColumns, SensorLog, SensorLogWriter, find_column_group, parse_components,
};
use super::{FileError, FormatError};
use crate::estimation::OdometrySample;
use crate::geometry::{Pose, Rotation, Vector};
use crate::time::Stamp;

const POSITION_COLUMNS: [&str; 3] = ["x", "y", "z"];
const YAW_COLUMN: &str = "yaw_deg";
const SIGMA_COLUMNS: [&str; 2] = ["position_sigma_m", "attitude_sigma_deg"];
/// The frame names of REP 105.
const WORLD_FRAME: &str = "odom";
const BASE_FRAME: &str = "base_link";
/// Accepts components that were rounded to one decimal, but not angles in place of a quaternion.
const QUATERNION_NORM_TOLERANCE: f64 = 0.1;

struct OdometryColumns {
    /// x and y, and z if the file has it.
    position: Vec<Column>,
    orientation: OrientationColumns,
    sigmas: [Option<Column>; 2],
}

enum OrientationColumns {
    Quaternion(Vec<Column>),
    Yaw(Column),
}

/// Reads an odometry file. An invalid line loses only its own sample.
pub fn read_odometry_log(path: &Path) -> Result<SensorLog<OdometrySample>, FileError> {
    SensorLog::read::<OdometryColumns>(path)
}

/// Creates an odometry file with a quaternion and standard deviations.
pub fn create_odometry_log(path: &Path) -> Result<SensorLogWriter, FileError> {
    SensorLogWriter::create(path, &[&POSITION_COLUMNS, &ORIENTATION_COLUMNS, &SIGMA_COLUMNS])
}

/// Appends a sample to a file from [`create_odometry_log`].
pub fn write_odometry_sample(writer: &mut SensorLogWriter, sample: &OdometrySample) -> Result<(), FileError> {
    let Pose { translation, rotation } = sample.world_from_base;
    let sigmas = [sample.covariance[(0, 0)].sqrt(), sample.covariance[(3, 3)].sqrt().to_degrees()];
    writer.write_sample(sample.stamp, &[translation.vector.as_slice(), rotation.coords.as_slice(), &sigmas])
}

impl SampleColumns for OdometryColumns {
    type Sample = OdometrySample;

    fn locate_in_table(table: &Table) -> Result<Self, FormatError> {
        let [x_name, y_name, z_name] = POSITION_COLUMNS;
        let mut position = vec![table.require_column(x_name)?, table.require_column(y_name)?];
        position.extend(table.find_column(z_name)?);
        let quaternion = find_column_group(table, &ORIENTATION_COLUMNS)?;
        let orientation = match quaternion.is_empty() {
            true => OrientationColumns::Yaw(table.find_column(YAW_COLUMN)?.ok_or(FormatError::MissingHeadingColumns)?),
            false => OrientationColumns::Quaternion(quaternion),
        };
        let sigmas = [table.find_column(SIGMA_COLUMNS[0])?, table.find_column(SIGMA_COLUMNS[1])?];
        Ok(Self { position, orientation, sigmas })
    }

    fn parse_sample(&self, row: &Row, stamp: Stamp) -> Result<OdometrySample, FormatError> {
        let position_m: [f64; 3] = parse_components(row, &self.position)?;
        let [position_variance_m2, attitude_variance_rad2] =
            [parse_sigma(row, self.sigmas[0])?, parse_sigma(row, self.sigmas[1])?.to_radians()]
                .map(|sigma| sigma.powi(2));
        let variances =
            Vector6::from_fn(|axis, _| if axis < 3 { position_variance_m2 } else { attitude_variance_rad2 });
        Ok(OdometrySample {
            stamp,
            world_frame: WORLD_FRAME.into(),
            base_frame: BASE_FRAME.into(),
            world_from_base: Pose::from_parts(position_m.into(), self.orientation.parse_rotation(row)?),
            covariance: Matrix6::from_diagonal(&variances),
        })
    }
}

impl OrientationColumns {
    fn parse_rotation(&self, row: &Row) -> Result<Rotation, FormatError> {
        match self {
            Self::Yaw(column) => {
                let [yaw_deg] = parse_components(row, &[*column])?;
                Ok(Rotation::new(Vector::z() * yaw_deg.to_radians()))
            }
            Self::Quaternion(columns) => {
                let quaternion = Quaternion::from(parse_components::<4>(row, columns)?);
                let norm = quaternion.norm();
                let is_normalized = (norm - 1.0).abs() <= QUATERNION_NORM_TOLERANCE;
                is_normalized.ok_or(FormatError::InvalidQuaternion { line: row.line, norm })?;
                Ok(Rotation::new_normalize(quaternion))
            }
        }
    }
}

/// Returns 0, which means an unknown error in ROS, if the file does not have the column.
fn parse_sigma(row: &Row, column: Option<Column>) -> Result<f64, FormatError> {
    let parse = |cell: &str| parse_number(cell).filter(|&sigma| sigma >= 0.0);
    column.map_or(Ok(0.0), |column| row.parse_cell(column, "a number of at least 0", parse))
}
