"""Trains the detector: teacher labeling, tile generation, optimization and the export."""

import itertools
import multiprocessing
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ..export import export_network
from ..imgproc import Rng
from ..networks import fold_batch_norms
from ..optimization import Schedule, compute_run_id, fit_network
from .corpus import Corpus, build_corpora
from .network import BOX, Detector, compute_loss, encode_targets
from .sources import list_sources
from .tiles import TILE_SIZE, TileGenerator

FILE_NAME = "detector.onnx"
LEARNING_RATE = 3e-3
# Standard deviations that make the repeats of a tile differ: of the log gain per tile and channel, and of the noise.
EXPOSURE_DEVIATION, WHITE_BALANCE_DEVIATION, MAX_NOISE_DEVIATION = 0.12, 0.03, 0.015
VALIDATION_TILE_COUNT = 768
# Tiles per message from a worker process.
CHUNK_SIZE = 16


@dataclass(frozen=True)
class DetectorConfig:
    """A step adds `chunks_per_step` chunks of new tiles to a replay buffer, and draws its batch from that."""

    step_count: int
    batch_size: int
    chunks_per_step: int
    buffer_size: int
    seed: int


def create_config(schedule_scale: float, seed: int) -> DetectorConfig:
    """A GPU trains faster than the processors generate tiles, so it uses each tile more often."""
    if torch.cuda.is_available():
        return DetectorConfig(max(1, round(30000 * schedule_scale)), 192, 2, 32768, seed)
    return DetectorConfig(max(1, round(3600 * schedule_scale)), 16, 1, 2048, seed)


def train_detector(
    config: DetectorConfig,
    data_directory: Path,
    model_directory: Path,
    cache_directory: Path,
    output_directory: Path,
    worker_count: int,
) -> None:
    sources = list_sources(data_directory)
    training, validation = build_corpora(sources, model_directory, cache_directory)
    run_id = compute_run_id((config, [source.compute_digest() for source in sources]), [])
    checkpoint_path = cache_directory / run_id / "detector.pt"
    checkpoint_path.parent.mkdir(parents=True, exist_ok=True)
    detector = fit_detector(config, training, validation, checkpoint_path, worker_count)
    export_detector(detector, output_directory / FILE_NAME)
    checkpoint_path.unlink(missing_ok=True)


def fit_detector(
    config: DetectorConfig, training: Corpus, validation: Corpus, checkpoint_path: Path, worker_count: int
) -> Detector:
    if not training.scenes or not validation.scenes:
        counts = f"{len(training.scenes)} training and {len(validation.scenes)} validation images"
        raise ValueError(f"the data directory yields {counts}: expected at least one of each")
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cudnn.benchmark = True
    cv2.setNumThreads(0)
    torch.manual_seed(config.seed)
    training_tiles, validation_tiles = _TileChunks(training), _TileChunks(validation)
    detector = Detector().to(device)
    buffer, validation_buffer = _TileBuffer(config.buffer_size, device), _TileBuffer(VALIDATION_TILE_COUNT, device)
    for chunk in _load_chunks(validation_tiles, range(VALIDATION_TILE_COUNT // CHUNK_SIZE), worker_count):
        validation_buffer.append(*chunk)
    chunks: Iterator[tuple[Tensor, Tensor]] | None = None

    def compute_batch_loss(rgb: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            output = detector(rgb)
        return compute_loss(output, targets)

    def compute_training_loss(rng: Rng) -> Tensor:
        nonlocal chunks
        if chunks is None:
            # Seeded by the first step of this process, so that a resumed run does not repeat its tiles.
            first_seed = int(rng.integers(2**62))
            seeds = range(first_seed, first_seed + config.step_count * config.chunks_per_step)
            chunks = _load_chunks(training_tiles, seeds, worker_count)
        for chunk in itertools.islice(chunks, config.chunks_per_step):
            buffer.append(*chunk)
        return compute_batch_loss(*_augment_batch(*buffer.sample_batch(config.batch_size, rng), rng))

    def compute_validation_loss(rng: Rng) -> Tensor:
        return compute_batch_loss(*validation_buffer.sample_batch(config.batch_size, rng))

    schedule = Schedule(config.step_count, LEARNING_RATE, config.seed)
    fit_network(detector, compute_training_loss, compute_validation_loss, schedule, checkpoint_path, detector.encoder)
    return detector.cpu()


def export_detector(detector: Detector, path: Path) -> None:
    fold_batch_norms(detector)
    export_network(detector, {"rgb": torch.zeros(1, 3, *TILE_SIZE[::-1])}, path, has_dynamic_size=True)


class _TileChunks(Dataset[tuple[Tensor, Tensor]]):
    """Maps a seed to the pixels and targets of CHUNK_SIZE tiles."""

    def __init__(self, corpus: Corpus) -> None:
        self.generator = TileGenerator(corpus)

    def __getitem__(self, seed: int) -> tuple[Tensor, Tensor]:
        rng = np.random.default_rng(seed)
        tiles = [self.generator.generate_tile(rng) for _ in range(CHUNK_SIZE)]
        targets = [encode_targets(tile.objects, tile.compute_cell_weights()) for tile in tiles]
        return torch.from_numpy(np.stack([tile.pixels for tile in tiles])), torch.from_numpy(np.stack(targets))


def _load_chunks(dataset: _TileChunks, seeds: range, worker_count: int) -> Iterator[tuple[Tensor, Tensor]]:
    """Yields the chunks in the order of `seeds`, whatever the number of workers."""
    loader = DataLoader(
        dataset,
        batch_size=None,
        sampler=seeds,
        num_workers=worker_count,
        multiprocessing_context=multiprocessing.get_context("fork"),
        pin_memory=torch.cuda.is_available(),
    )
    return iter(loader)


class _TileBuffer:
    """A ring buffer of the latest tiles, in the memory of the training device."""

    def __init__(self, capacity: int, device: torch.device) -> None:
        self.capacity, self.device = capacity, device
        self.arrays: list[Tensor] = []
        self.appended_count = 0

    def append(self, *chunk: Tensor) -> None:
        if not self.arrays:
            self.arrays = [part.new_empty((self.capacity, *part.shape[1:]), device=self.device) for part in chunk]
        start = self.appended_count % self.capacity
        for array, part in zip(self.arrays, chunk, strict=True):
            array[start : start + CHUNK_SIZE].copy_(part, non_blocking=True)
        self.appended_count += CHUNK_SIZE

    def sample_batch(self, batch_size: int, rng: Rng) -> tuple[Tensor, Tensor]:
        """Returns RGB in 0..1 and targets."""
        indices = torch.from_numpy(rng.integers(min(self.appended_count, self.capacity), size=batch_size))
        indices = indices.to(self.device, non_blocking=True)
        pixels, targets = (array[indices] for array in self.arrays)
        return pixels.permute(0, 3, 1, 2) / 255, targets


def _augment_batch(rgb: Tensor, targets: Tensor, rng: Rng) -> tuple[Tensor, Tensor]:
    if rng.random() < 0.5:
        rgb, targets = rgb.flip(3), targets.flip(3)
        targets[:, BOX.start] *= -1
    log_exposure = EXPOSURE_DEVIATION * torch.randn_like(rgb[:, :1, :1, :1])
    log_white_balance = WHITE_BALANCE_DEVIATION * torch.randn_like(rgb[:, :, :1, :1])
    noise_deviation = MAX_NOISE_DEVIATION * torch.rand_like(log_exposure) ** 2
    rgb = torch.addcmul(rgb * (log_exposure + log_white_balance).exp(), torch.randn_like(rgb), noise_deviation)
    return rgb.clamp_(0, 1), targets
