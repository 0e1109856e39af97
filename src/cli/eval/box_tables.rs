//! Finds the `boxes.csv` that covers each image, and checks that its rows name the images.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::cli::inputs::resolve_path;
use crate::cli::log::log_message;
use crate::io::datasets::list_side_directories;
use crate::io::formats::box_labels::{BOXES_FILE, BoxLabel, BoxLabels};
use crate::io::paths::{get_file_name, get_stem};
use crate::io::recording::ImageRecord;

struct BoxTable {
    path: PathBuf,
    labels: BoxLabels,
    /// The directory of each image that was looked up, by its stem.
    image_directories: HashMap<String, PathBuf>,
}

/// The tables that have been read so far.
pub struct BoxTables {
    /// The value of `--labels`.
    labels_path: Option<PathBuf>,
    tables: Vec<BoxTable>,
    /// The table index and the name of the current image.
    selection: Option<(usize, String)>,
}

impl BoxTables {
    pub fn new(labels_path: Option<&Path>) -> Self {
        Self { labels_path: labels_path.map(PathBuf::from), tables: Vec::new(), selection: None }
    }

    /// Makes `record` the current image, and reads its table if that is new.
    pub fn select_table(&mut self, dataset: &Path, record: &ImageRecord) -> Result<()> {
        self.selection = None;
        let file = std::path::absolute(record.path.as_deref().unwrap_or(dataset))?;
        let directory = if file.is_dir() { &file } else { file.parent().unwrap_or(&file) };
        let Some(path) = self.locate_table(directory) else { return Ok(()) };
        let index = self.tables.iter().position(|table| table.path == path).unwrap_or(self.tables.len());
        if index == self.tables.len() {
            self.tables.push(BoxTable { labels: BoxLabels::read(&path)?, path, image_directories: HashMap::new() });
        }
        let table = &mut self.tables[index];
        // In a tree of datasets, the name of a record has a prefix that its table lacks.
        let name = record.path.as_deref().map_or_else(|| record.name.clone(), get_file_name);
        let first_directory = table.image_directories.entry(get_stem(&name).into()).or_insert_with(|| directory.into());
        ensure!(
            first_directory == directory,
            "{} cannot distinguish the images named {name} in {} and {}; give each dataset its own {BOXES_FILE}",
            table.path.display(),
            first_directory.display(),
            directory.display()
        );
        self.selection = Some((index, name));
        Ok(())
    }

    /// Returns the table index and the boxes of the current image. An image without rows has no objects.
    pub fn get_labels(&self) -> Option<(usize, &[BoxLabel])> {
        let (index, name) = self.selection.as_ref()?;
        Some((*index, self.tables[*index].labels.get_labels(name)))
    }

    /// Names the rows that matched no image. Fails if all rows of a table are such, as after renaming the images.
    pub fn check_usage(&self) -> Result<()> {
        for table in &self.tables {
            let is_unused = |stem: &&str| !table.image_directories.contains_key(*stem);
            let unused_stems: Vec<&str> = table.labels.iter_stems().filter(is_unused).collect();
            let Some(first_stem) = unused_stems.iter().min() else { continue };
            let (path, count) = (table.path.display(), unused_stems.len());
            let message = format!("{path} has boxes for {count} images that were not read, first {first_stem}");
            ensure!(count < table.labels.iter_stems().count(), "{message}, and for no image that was");
            log_message(&message);
        }
        Ok(())
    }

    fn locate_table(&self, image_directory: &Path) -> Option<PathBuf> {
        let candidates = match &self.labels_path {
            Some(path) => vec![path.clone(), path.join(BOXES_FILE)],
            None => list_side_directories(image_directory).map(|path| path.join(BOXES_FILE)).collect(),
        };
        candidates.iter().find(|path| path.is_file()).map(|path| resolve_path(path))
    }
}
