"""The optimizer loop that the networks share, with validation and checkpoints."""

import copy
import hashlib
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from .imgproc import Rng

BatchLoss = Callable[[Rng], Tensor]

# Points on the validation curve. Each writes a checkpoint, so an interruption loses a minute or two of work.
VALIDATION_POINT_COUNT = 25
# A validation costs about ten steps, so it runs no more often than this.
MIN_VALIDATION_INTERVAL_STEPS = 50
# The same batches are drawn at every point, so that the curve's noise comes from the weights alone.
VALIDATION_BATCH_COUNT = 24
# Adam's second-moment estimate is unreliable before this many steps.
WARMUP_STEP_COUNT = 100
# The learning rate decays linearly over the last 1 / DECAY_SLOPE of the steps.
DECAY_SLOPE = 1.5
# The short second-moment memory and the clipping keep small batches stable at high learning rates.
ADAM_BETAS, MAX_GRADIENT_NORM = (0.9, 0.98), 1.0
# The usual value for AdamW on small convolutional networks.
WEIGHT_DECAY = 0.05
# At the full learning rate, pretrained layers lose what they know before the new layers can use it.
PRETRAINED_LEARNING_RATE_FACTOR = 0.3


@dataclass(frozen=True)
class Schedule:
    """The length, peak learning rate and seed of one optimization."""

    step_count: int
    learning_rate: float
    seed: int


@dataclass
class _BestWeights:
    step: int
    validation_loss: float
    weights: dict[str, Tensor]


def stack_batch(arrays: list[np.ndarray]) -> Tensor:
    """Stacks (rows, columns, channels) arrays as (batch, channels, rows, columns) in channels-last memory format."""
    return torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2)


def enable_mixed_precision() -> torch.autocast:
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def compute_run_id(config: object, input_paths: Iterable[Path]) -> str:
    """Hashes `config`, the input files' contents and the training code, which together determine a run's cache."""
    digest = hashlib.sha256(repr(config).encode())
    for path in [*input_paths, *sorted(Path(__file__).parent.rglob("*.py"))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def fit_network(
    network: nn.Module,
    compute_training_loss: BatchLoss,
    compute_validation_loss: BatchLoss | None,
    schedule: Schedule,
    checkpoint_path: Path,
    pretrained_part: nn.Module | None = None,
) -> None:
    """Runs AdamW, and leaves `network` with the weights of the lowest validation loss, or else with the last ones.

    Resumes from `checkpoint_path`, whose directory must be named by `compute_run_id`. The last step writes no
    checkpoint, so every call trains.
    """
    name, step_count = checkpoint_path.stem, schedule.step_count
    network.to(memory_format=torch.channels_last).train()
    optimizer = _create_optimizer(network, pretrained_part)
    first_step, best = _restore_checkpoint(checkpoint_path, schedule, network, optimizer)
    interval_steps = max(MIN_VALIDATION_INTERVAL_STEPS, math.ceil(step_count / VALIDATION_POINT_COUNT))
    losses = []
    start_time = time.monotonic()
    for step in range(first_step + 1, step_count + 1):
        losses.append(_run_step(network, optimizer, compute_training_loss, schedule, step - 1))
        if step % interval_steps and step < step_count:
            continue
        progress = f"step {step}/{step_count}, training loss {torch.stack(losses).mean():.4f}"
        losses.clear()
        if compute_validation_loss:
            validation_loss = _validate_network(network, compute_validation_loss)
            progress += f", validation loss {validation_loss:.4f}"
            if validation_loss < (best.validation_loss if best else math.inf):
                best = _BestWeights(step, validation_loss, copy.deepcopy(network.state_dict()))
        if step < step_count:
            _write_checkpoint(checkpoint_path, schedule, step, network, optimizer, best)
        print(f"{name}: {progress}, {time.monotonic() - start_time:.0f} s", flush=True)
    if best:
        network.load_state_dict(best.weights)
        print(f"{name}: keeping step {best.step}, with validation loss {best.validation_loss:.4f}", flush=True)
    network.eval()


def _create_optimizer(network: nn.Module, pretrained_part: nn.Module | None) -> torch.optim.Optimizer:
    pretrained = dict.fromkeys(pretrained_part.parameters() if pretrained_part else [])
    groups = [
        {"params": [parameter for parameter in network.parameters() if parameter not in pretrained], "lr_factor": 1},
        {"params": list(pretrained), "lr_factor": PRETRAINED_LEARNING_RATE_FACTOR},
    ]
    return torch.optim.AdamW(groups, betas=ADAM_BETAS, weight_decay=WEIGHT_DECAY, fused=True)


def _run_step(
    network: nn.Module, optimizer: torch.optim.Optimizer, compute_loss: BatchLoss, schedule: Schedule, step_index: int
) -> Tensor:
    torch.manual_seed(schedule.seed * schedule.step_count + step_index)
    warmup_factor = (step_index + 1) / WARMUP_STEP_COUNT
    decay_factor = DECAY_SLOPE * (1 - step_index / schedule.step_count)
    for group in optimizer.param_groups:
        group["lr"] = group["lr_factor"] * schedule.learning_rate * min(warmup_factor, 1, decay_factor)
    loss = compute_loss(np.random.default_rng([schedule.seed, step_index]))
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(network.parameters(), MAX_GRADIENT_NORM)
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def _validate_network(network: nn.Module, compute_loss: BatchLoss) -> float:
    network.eval()
    losses = [compute_loss(np.random.default_rng(index)) for index in range(VALIDATION_BATCH_COUNT)]
    network.train()
    return torch.stack(losses).mean().item()


def _write_checkpoint(
    path: Path,
    schedule: Schedule,
    step: int,
    network: nn.Module,
    optimizer: torch.optim.Optimizer,
    best: _BestWeights | None,
) -> None:
    checkpoint = {
        "schedule": vars(schedule),
        "step": step,
        "weights": network.state_dict(),
        "optimizer": optimizer.state_dict(),
        "best": vars(best) if best else None,
    }
    temporary_path = path.with_suffix(".partial")
    torch.save(checkpoint, temporary_path)
    temporary_path.replace(path)


def _restore_checkpoint(
    path: Path, schedule: Schedule, network: nn.Module, optimizer: torch.optim.Optimizer
) -> tuple[int, _BestWeights | None]:
    """Returns the number of completed steps, and the best weights among them."""
    if not path.exists():
        return 0, None
    checkpoint = torch.load(path, map_location="cpu")
    if not isinstance(checkpoint, dict) or checkpoint.get("schedule") != vars(schedule):
        print(f"{path.stem}: ignoring checkpoint {path}, which was not written for {schedule}", flush=True)
        return 0, None
    network.load_state_dict(checkpoint["weights"])
    optimizer.load_state_dict(checkpoint["optimizer"])
    print(f"{path.stem}: resuming after step {checkpoint['step']}/{schedule.step_count}", flush=True)
    return checkpoint["step"], _BestWeights(**checkpoint["best"]) if checkpoint["best"] else None
