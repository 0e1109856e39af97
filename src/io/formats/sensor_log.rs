//! CSV files with one stamped sample on each line.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::csv_table::{Column, LineBreaks, Row, Table, parse_number};
use super::{FileError, FormatError, parse_text_file};
use crate::time::Stamp;

const TIME_COLUMN: &str = "time_s";
pub(super) const ORIENTATION_COLUMNS: [&str; 4] = ["qx", "qy", "qz", "qw"];

/// A file with a systematic error would otherwise print one error for each of its lines.
const MAX_REPORTED_LINE_COUNT: usize = 20;
/// With fewer lines, the length of their values does not predict the length of the last one.
const MIN_REFERENCE_LINE_COUNT: usize = 8;

/// The columns of one sensor's samples, other than the time.
pub(super) trait SampleColumns: Sized {
    type Sample;

    fn locate_in_table(table: &Table) -> Result<Self, FormatError>;

    fn parse_sample(&self, row: &Row, stamp: Stamp) -> Result<Self::Sample, FormatError>;
}

/// The content of a sensor's file.
pub struct SensorLog<T> {
    /// The valid samples, in the order of their stamps.
    pub samples: Vec<T>,
    /// The errors of the lines that were skipped.
    pub line_errors: Vec<FileError>,
}

impl<T> SensorLog<T> {
    pub(super) fn read<C: SampleColumns<Sample = T>>(path: &Path) -> Result<Self, FileError> {
        parse_text_file(path, |text| {
            let mut table = Table::parse(text, TIME_COLUMN, LineBreaks::Forbidden)?;
            let (time_column, columns) = (table.require_column(TIME_COLUMN)?, C::locate_in_table(&table)?);
            if !text.ends_with(['\n', '\r']) {
                reject_truncated_value(&mut table.rows);
            }
            let parse_row = |row: Row| {
                let [stamp] = parse_components(&row, &[time_column])?.map(Stamp::from_seconds);
                Ok((stamp, columns.parse_sample(&row, stamp)?))
            };
            let mut samples = Vec::with_capacity(table.rows.len());
            let mut errors = Vec::new();
            for row in table.rows {
                match row.and_then(parse_row) {
                    Ok(sample) => samples.push(sample),
                    Err(error) => errors.push(error),
                }
            }
            samples.sort_by_key(|&(stamp, _)| stamp);
            let samples = samples.into_iter().map(|(_, sample)| sample).collect();
            Ok(Self { samples, line_errors: summarize_line_errors(path, errors) })
        })
    }
}

fn summarize_line_errors(path: &Path, mut errors: Vec<FormatError>) -> Vec<FileError> {
    if errors.len() > MAX_REPORTED_LINE_COUNT {
        let omitted_count = errors.drain(MAX_REPORTED_LINE_COUNT..).count();
        errors.push(FormatError::MoreInvalidLines(omitted_count));
    }
    errors.into_iter().map(|error| FileError::Partial { path: path.into(), source: Box::new(error) }).collect()
}

/// A cut within the last value leaves a valid but wrong number. It shows as fewer digits than in any other line.
fn reject_truncated_value(rows: &mut [Result<Row, FormatError>]) {
    let count_digits = |row: &Row| row.get_last_cell().bytes().filter(u8::is_ascii_digit).count();
    if let Some((last, others)) = rows.split_last_mut()
        && let Ok(row) = last
        && others.len() >= MIN_REFERENCE_LINE_COUNT
        && others.iter().flatten().all(|other| count_digits(other) > count_digits(row))
    {
        *last = Err(FormatError::TruncatedLine { line: row.line });
    }
}

/// Locates the columns of one measurement, which must all be present or all be absent.
pub(super) fn find_column_group(table: &Table, names: &[&'static str]) -> Result<Vec<Column>, FormatError> {
    if names.iter().all(|name| matches!(table.find_column(name), Ok(None))) {
        return Ok(Vec::new());
    }
    names.iter().map(|name| table.require_column(name)).collect()
}

/// Returns zeros, which mean that a measurement is absent, if `columns` is empty.
pub(super) fn parse_components<const N: usize>(row: &Row, columns: &[Column]) -> Result<[f64; N], FormatError> {
    let mut components = [0.0; N];
    for (component, &column) in components.iter_mut().zip(columns) {
        *component = row.parse_cell(column, "a number", parse_number)?;
    }
    Ok(components)
}

/// Writes a sensor's file.
pub struct SensorLogWriter {
    path: PathBuf,
    writer: csv::Writer<File>,
}

impl SensorLogWriter {
    /// Creates the file, with a header of the time and `column_groups`.
    pub(super) fn create(path: &Path, column_groups: &[&[&str]]) -> Result<Self, FileError> {
        let header = [&[TIME_COLUMN], column_groups.concat().as_slice()].concat();
        let mut writer = csv::Writer::from_path(path).map_err(FileError::with_write_path(path))?;
        writer.write_record(header).map_err(FileError::with_write_path(path))?;
        Ok(Self { path: path.into(), writer })
    }

    /// Appends a line and flushes the file.
    pub(super) fn write_sample(&mut self, stamp: Stamp, value_groups: &[&[f64]]) -> Result<(), FileError> {
        self.writer.serialize((stamp.to_seconds(), value_groups)).map_err(FileError::with_write_path(&self.path))?;
        self.writer.flush().map_err(FileError::with_write_path(&self.path))
    }
}
