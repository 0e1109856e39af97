//! `sightline eval`.

mod box_tables;
mod tasks;
mod truth_scorer;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use self::tasks::{ComplexityScorer, HorizonScorer, SceneScorer, Scorer};
use super::args::InputArgs;
use super::inputs::{Input, ensure_replaceable, list_protected_paths, remove_duplicate_inputs};
use super::log::log_message;
use super::processing::RecordingProcessor;
use crate::config::FormatVersion;
use crate::evaluation::{ContactSheet, Metrics};
use crate::imgproc::encode_png;
use crate::io::recording::{ReadError, ReadErrors, RecordingEvent, list_input_files};
use crate::io::transaction::{OutputTransaction, OverwritePolicy};
use crate::pipeline::Processor;
use crate::visualization::Overlay;

const SCORES_FILE: &str = "scores.json";
const CONTACT_SHEET_FILE: &str = "worst.png";
const FORMAT: FormatVersion = ("sightline_scores", 1);

#[derive(Clone, Copy, ValueEnum)]
enum Task {
    /// Water, obstacles, the horizon, scans and tracks
    Horizon,
    /// Levels and elements
    Complexity,
    /// Floor against masks, or regions against the segmentations of BSDS
    Scene,
}

#[derive(Args)]
pub struct Arguments {
    task: Task,
    /// Labelled datasets, which are evaluated together
    #[arg(required = true)]
    sets: Vec<PathBuf>,
    /// The directory of masks or MAT files, or the CSV file of boxes, if the dataset's layout does not give it. For
    /// complexity, a CSV file of levels
    #[arg(long, value_name = "PATH", required_if_eq("task", "complexity"))]
    labels: Option<PathBuf>,
    /// Also write scores.json, and the worst frames as worst.png
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// With --out, replace earlier scores
    #[arg(long, requires = "out")]
    overwrite: bool,
    #[command(flatten)]
    input_args: InputArgs,
}

/// The state of a run that does not depend on its task.
#[derive(Default)]
struct Evaluation {
    frame_count: usize,
    unlabelled_count: usize,
    contact_sheet: ContactSheet,
    read_errors: ReadErrors,
}

pub fn run(args: &Arguments) -> Result<()> {
    let labels_path = args.labels.as_deref();
    if let Some(path) = labels_path {
        path.metadata().with_context(|| format!("cannot open {}", path.display()))?;
    }
    let locate_dataset = |path: &PathBuf| Ok(Input::new(path, (), &list_input_files(path)?));
    let mut datasets = args.sets.iter().map(locate_dataset).collect::<Result<Vec<_>>>()?;
    remove_duplicate_inputs(&mut datasets);
    let policy = OverwritePolicy {
        overwrite: args.overwrite,
        input_paths: &list_protected_paths(&datasets, &[&args.labels, &args.input_args.config_args.config]),
        is_own_file: &is_own_file,
    };
    let begin_output = |directory| OutputTransaction::begin(directory, [SCORES_FILE, CONTACT_SHEET_FILE], policy);
    let output = args.out.as_deref().map(begin_output).transpose()?;

    let mut evaluation = Evaluation::default();
    let metrics = match args.task {
        Task::Horizon => evaluation.score_datasets(args, &datasets, HorizonScorer::new(labels_path)),
        Task::Scene => evaluation.score_datasets(args, &datasets, SceneScorer::new(labels_path)),
        Task::Complexity => {
            let scorer = ComplexityScorer::create(labels_path.context("--labels is required")?)?;
            evaluation.score_datasets(args, &datasets, scorer)
        }
    }?;
    let json = serde_json::to_string(&metrics)? + "\n";
    let print_result = std::io::stdout().write_all(json.as_bytes());
    let read_result = evaluation.read_errors.into_result();
    if let Some((output, directory)) = output.zip(args.out.as_ref()) {
        ensure_replaceable(&output, read_result.is_ok(), directory)?;
        output.write_file(SCORES_FILE, json.as_bytes())?;
        output.write_file(CONTACT_SHEET_FILE, &encode_png(&evaluation.contact_sheet.render())?)?;
        output.commit()?;
    }
    read_result?;
    Ok(print_result?)
}

/// A contact sheet has no signature, so it is recognized by its size and by the scores beside it.
fn is_own_file(path: &Path) -> bool {
    let scores = fs::read(path.with_file_name(SCORES_FILE)).unwrap_or_default();
    let has_scores = serde_json::from_slice::<Metrics>(&scores).is_ok_and(|metrics| metrics.contains_key(FORMAT.0));
    has_scores && (path.ends_with(SCORES_FILE) || image::image_dimensions(path).is_ok_and(ContactSheet::is_valid_size))
}

impl Evaluation {
    fn score_datasets<S: Scorer>(
        &mut self,
        args: &Arguments,
        datasets: &[Input<()>],
        mut scorer: S,
    ) -> Result<Metrics> {
        let config = args.input_args.load_config(S::Processor::NODE_NAME)?;
        for dataset in datasets {
            self.score_dataset(args, dataset, &config, &mut scorer)?;
            scorer.finish_dataset().with_context(|| format!("cannot score {}", dataset.path.display()))?;
        }
        let &mut Self { frame_count, unlabelled_count, .. } = self;
        ensure!(frame_count > 0, "no image could be scored, and {unlabelled_count} have no labels; see --labels");
        let mut metrics = Metrics::new();
        metrics.insert(FORMAT.0.into(), FORMAT.1.into());
        metrics.insert("frames".into(), frame_count.into());
        metrics.insert("frames_unlabelled".into(), unlabelled_count.into());
        metrics.extend(scorer.finish()?);
        Ok(metrics)
    }

    /// Images without labels are processed too, because the processor keeps state between frames.
    fn score_dataset<S: Scorer>(
        &mut self,
        args: &Arguments,
        dataset: &Input<()>,
        config: &<S::Processor as Processor>::Config,
        scorer: &mut S,
    ) -> Result<()> {
        let recording = dataset.remove_shared_images(args.input_args.open_recording(&dataset.path)?)?;
        let processor = RecordingProcessor::<S::Processor>::create(config, &args.input_args)?;
        let mut unlabelled_names = Vec::new();
        let read_errors = processor.process_recording(recording, |_, record, processed| {
            scorer.prepare_frame(&dataset.path, record)?;
            match scorer.score_frame(&dataset.path, record, processed.output) {
                Ok(None) => unlabelled_names.push(record.name.clone()),
                Ok(Some(score)) => {
                    self.frame_count += 1;
                    if args.out.is_some() {
                        let render_overlay = || processed.output.render_overlay(&processed.frame.rgb);
                        self.contact_sheet.add_candidate(&record.name, &score, render_overlay);
                    }
                }
                Err(error) => {
                    let error = ReadError::new(error.context(format!("cannot score {}", record.name)));
                    self.read_errors.filter_event::<()>(RecordingEvent::Skipped(error), log_message);
                }
            }
            Ok(())
        })?;
        self.read_errors.merge(read_errors);
        self.unlabelled_count += unlabelled_names.len();
        if let Some(first_name) = unlabelled_names.first() {
            let (path, count) = (dataset.path.display(), unlabelled_names.len());
            log_message(&format!("{path}: {count} images have no labels and are not scored, first {first_name}"));
        }
        Ok(())
    }
}
