//! Compares results with ground truth. `docs/eval.md` defines each metric.

mod boxes;
mod complexity;
mod contact_sheet;
mod error;
mod floor;
mod horizon;
mod label_values;
mod marine;
mod masks;
mod metrics;
mod protocol;
mod regions;
pub mod report;
mod scans;
mod statistics;
mod tracks;

pub use self::boxes::BoxEvaluator;
pub use self::complexity::ComplexityEvaluator;
pub use self::contact_sheet::ContactSheet;
pub use self::error::EvaluationError;
pub use self::floor::FloorEvaluator;
pub use self::label_values::LabelValueCheck;
pub use self::marine::MarineEvaluator;
pub use self::metrics::{FrameScore, Metrics, PixelError};
pub use self::regions::RegionEvaluator;
pub use self::scans::ScanEvaluator;
pub use self::tracks::{TrackEvaluator, VelocityFrame};
