//! Connects the processor of each task to its ground truth and its evaluators.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::box_tables::BoxTables;
use super::truth_scorer::TruthScorer;
use crate::evaluation::{
    BoxEvaluator, ComplexityEvaluator, EvaluationError, FloorEvaluator, FrameScore, LabelValueCheck, MarineEvaluator,
    Metrics, RegionEvaluator,
};
use crate::io::formats::{ComplexityLabels, GroundTruth, LabelDirectories, LabelSource};
use crate::io::recording::ImageRecord;
use crate::pipeline::Processor;
use crate::pipeline::complexity::ComplexityProcessor;
use crate::pipeline::indoor::SceneProcessor;
use crate::pipeline::marine::HorizonProcessor;
use crate::visualization::Overlay;

type OutputOf<S> = <<S as Scorer>::Processor as Processor>::Output;

/// The evaluation of one task. An error ends the run, except in [`Self::score_frame`].
pub trait Scorer: Sized {
    type Processor: Processor<Output: Overlay>;

    /// Loads the labels that `record` shares with other images.
    fn prepare_frame(&mut self, _dataset: &Path, _record: &ImageRecord) -> Result<()> {
        Ok(())
    }

    /// Returns `None` for an image without labels.
    fn score_frame(
        &mut self,
        dataset: &Path,
        record: &ImageRecord,
        output: &OutputOf<Self>,
    ) -> Result<Option<FrameScore>>;

    /// Checks the labels of the dataset that has just ended.
    fn finish_dataset(&mut self) -> Result<()> {
        Ok(())
    }

    /// Computes the metrics of all datasets.
    fn finish(self) -> Result<Metrics>;
}

/// Reads the label file of each image, from `--labels` or else from its dataset.
struct GroundTruthReader {
    label_directories: Option<Arc<LabelDirectories>>,
    value_check: LabelValueCheck,
}

impl GroundTruthReader {
    fn new(labels_path: Option<&Path>) -> Self {
        let label_directories = labels_path.map(|path| LabelDirectories::new(vec![path.into()], None));
        Self { label_directories, value_check: LabelValueCheck::default() }
    }

    /// A mask whose pixels are all ignored counts as missing.
    fn read_ground_truth(&mut self, record: &ImageRecord) -> Result<Option<GroundTruth>> {
        let given_source = self.label_directories.as_ref().map(|directories| directories.get_source(&record.name));
        let ground_truth = given_source.as_ref().or(record.labels.as_ref()).map_or(Ok(None), LabelSource::read)?;
        Ok(ground_truth.filter(|ground_truth| match ground_truth {
            GroundTruth::Mask(labels) => self.value_check.add_mask(&record.name, labels),
            _ => true,
        }))
    }

    fn finish_dataset(&mut self) -> Result<()> {
        Ok(std::mem::take(&mut self.value_check).finish()?)
    }
}

pub struct HorizonScorer {
    reader: GroundTruthReader,
    box_tables: BoxTables,
    marine_evaluator: Option<MarineEvaluator>,
    box_evaluator: Option<BoxEvaluator>,
    truth_scorer: TruthScorer,
}

impl HorizonScorer {
    pub fn new(labels_path: Option<&Path>) -> Self {
        let (reader, box_tables) = (GroundTruthReader::new(labels_path), BoxTables::new(labels_path));
        Self { reader, box_tables, marine_evaluator: None, box_evaluator: None, truth_scorer: TruthScorer::default() }
    }
}

impl Scorer for HorizonScorer {
    type Processor = HorizonProcessor;

    fn prepare_frame(&mut self, dataset: &Path, record: &ImageRecord) -> Result<()> {
        self.truth_scorer.select_sequence(record)?;
        self.box_tables.select_table(dataset, record)
    }

    fn score_frame(&mut self, _: &Path, record: &ImageRecord, output: &OutputOf<Self>) -> Result<Option<FrameScore>> {
        let scan_score = self.truth_scorer.score_frame(record, output);
        let score_mask = |ground_truth| {
            self.marine_evaluator.get_or_insert_default().add_frame(
                &ground_truth,
                &output.mask,
                output.horizon.as_ref(),
            )
        };
        let mask_score = self.reader.read_ground_truth(record)?.map(score_mask).transpose()?;
        let box_score = self.box_tables.get_labels().map(|(table_index, labels)| {
            self.box_evaluator.get_or_insert_default().add_frame(table_index, labels, &output.obstacles)
        });
        Ok(mask_score.into_iter().chain(box_score).chain(scan_score).reduce(FrameScore::merge))
    }

    fn finish_dataset(&mut self) -> Result<()> {
        self.reader.finish_dataset()
    }

    fn finish(self) -> Result<Metrics> {
        self.box_tables.check_usage()?;
        let mut metrics = self.marine_evaluator.as_ref().map_or_default(MarineEvaluator::compute_metrics);
        metrics.extend(self.box_evaluator.iter().flat_map(BoxEvaluator::compute_metrics));
        metrics.extend(self.truth_scorer.finish());
        Ok(metrics)
    }
}

pub struct SceneScorer {
    reader: GroundTruthReader,
    floor_evaluator: Option<FloorEvaluator>,
    region_evaluator: Option<RegionEvaluator>,
}

impl SceneScorer {
    pub fn new(labels_path: Option<&Path>) -> Self {
        Self { reader: GroundTruthReader::new(labels_path), floor_evaluator: None, region_evaluator: None }
    }
}

impl Scorer for SceneScorer {
    type Processor = SceneProcessor;

    fn score_frame(&mut self, _: &Path, record: &ImageRecord, output: &OutputOf<Self>) -> Result<Option<FrameScore>> {
        let score = match self.reader.read_ground_truth(record)? {
            None => return Ok(None),
            Some(GroundTruth::Mask(labels)) => {
                self.floor_evaluator.get_or_insert_default().add_frame(&labels, &output.floor)
            }
            Some(GroundTruth::Regions(ids)) => {
                self.region_evaluator.get_or_insert_default().add_frame(&ids, &output.regions)
            }
            Some(GroundTruth::WaterAnnotation(_)) => {
                Err(EvaluationError::WrongTask { actual: "a water edge", expected: "floor or regions" })
            }
        };
        Ok(Some(score?))
    }

    fn finish_dataset(&mut self) -> Result<()> {
        self.reader.finish_dataset()
    }

    fn finish(self) -> Result<Metrics> {
        let mut metrics = self.floor_evaluator.as_ref().map_or_default(FloorEvaluator::compute_metrics);
        metrics.extend(self.region_evaluator.iter().flat_map(RegionEvaluator::compute_metrics));
        Ok(metrics)
    }
}

pub struct ComplexityScorer {
    labels: ComplexityLabels,
    evaluator: ComplexityEvaluator,
}

impl ComplexityScorer {
    pub fn create(labels_path: &Path) -> Result<Self> {
        Ok(Self { labels: ComplexityLabels::read(labels_path)?, evaluator: ComplexityEvaluator::default() })
    }
}

impl Scorer for ComplexityScorer {
    type Processor = ComplexityProcessor;

    fn score_frame(
        &mut self,
        dataset: &Path,
        record: &ImageRecord,
        output: &OutputOf<Self>,
    ) -> Result<Option<FrameScore>> {
        let label = self.labels.find_file_label(dataset, &record.name, record.path.as_deref())?;
        Ok(label.map(|label| self.evaluator.add_frame(label, &output.complexity)))
    }

    fn finish(self) -> Result<Metrics> {
        Ok(self.evaluator.compute_metrics())
    }
}
