"""The detector network, the encoding of its targets, and its loss."""

from typing import Any, Self

import numpy as np
import timm
import torch
from torch import Tensor, nn
from torch.nn import functional

from ..backbone import IMAGENET_DEVIATION, IMAGENET_MEAN
from ..networks import ConvBlock
from .boxes import CLASS_NAMES, COLOR_NAMES, NO_COLOR, compute_areas

ENCODER_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
# Of six. The receptive field of the first three already covers a tile.
STRIDE32_BLOCK_COUNT = 3
# The side of an output cell. Input sides must be multiples of four cells.
CELL_PX = 8
# Output channels: objectness logit, box (x, y, log width, log height), class logits, color logits.
OBJECTNESS, BOX = 0, slice(1, 5)
CLASSES = slice(BOX.stop, BOX.stop + len(CLASS_NAMES))
COLORS = slice(CLASSES.stop, CLASSES.stop + len(COLOR_NAMES))
# The targets share OBJECTNESS and BOX with the output, and continue with these channels.
CLASS_INDEX, COLOR_INDEX, OBJECTNESS_WEIGHT, BOX_WEIGHT = range(BOX.stop, BOX.stop + 4)
# A center offset is in units of one cell plus this fraction of the box size, so that its range suits every size.
OFFSET_SIZE_FRACTION = 0.25
# Distances from a box's center, as fractions of its size: cells are positive within the first, and no negatives
# within the second.
POSITIVE_RADIUS, NEUTRAL_RADIUS = 0.15, 0.35
# The total weight of an object's positive cells is their count to this power, so large objects do not dominate.
OBJECT_WEIGHT_EXPONENT = 0.3
# About one cell in a hundred is positive.
INITIAL_OBJECTNESS_LOGIT = -4.6
# The terms then have gradients of similar size.
BOX_LOSS_WEIGHT, CLASS_LOSS_WEIGHT, COLOR_LOSS_WEIGHT = 0.5, 0.5, 0.4


class Detector(nn.Module):
    """Maps RGB in 0..1, (3, height, width), to (15, height / 8, width / 8), with a pretrained encoder."""

    def __init__(self) -> None:
        super().__init__()
        pretrained: Any = timm.create_model(ENCODER_NAME, pretrained=True)
        _fold_input_normalization(pretrained.conv_stem, pretrained.bn1)
        # These layers take half of the training time, and their filters suit any image.
        self.stem = nn.Sequential(pretrained.conv_stem, pretrained.bn1, pretrained.blocks[0]).requires_grad_(False)
        self.encoder = nn.ModuleList([*pretrained.blocks[1:3], pretrained.blocks[3][:STRIDE32_BLOCK_COUNT]])
        self.lateral8, self.lateral16 = nn.Conv2d(64, 48, 1), nn.Conv2d(96, 64, 1)
        self.up16, self.decode16 = ConvBlock(128, 64, 2, -2), ConvBlock(64, 64)
        self.up8, self.decode8 = ConvBlock(64, 48, 2, -2), ConvBlock(48, 48)
        self.predict = nn.Conv2d(48, COLORS.stop, 1)
        assert self.predict.bias is not None
        self.predict.bias.data[OBJECTNESS] = INITIAL_OBJECTNESS_LOGIT

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.stem.eval()
        return self

    def forward(self, rgb: Tensor) -> Tensor:
        stride8 = self.encoder[0](self.stem(rgb))
        stride16 = self.encoder[1](stride8)
        stride32 = self.encoder[2](stride16)
        stride16 = self.decode16(self.up16(stride32, self.lateral16(stride16)))
        return self.predict(self.decode8(self.up8(stride16, self.lateral8(stride8))))


@torch.no_grad()
def _fold_input_normalization(conv: nn.Conv2d, norm: nn.BatchNorm2d) -> None:
    """Makes a first layer that expects ImageNet's normalization take RGB in 0..1."""
    conv.weight /= torch.tensor(IMAGENET_DEVIATION, dtype=torch.float32)[:, None, None]
    assert norm.running_mean is not None
    norm.running_mean += conv.weight.sum((2, 3)) @ torch.tensor(IMAGENET_MEAN, dtype=torch.float32)


def encode_targets(objects: np.ndarray, negative_weights: np.ndarray) -> np.ndarray:
    """Maps rows of (left, top, right, bottom, class, color) to targets of (channels, rows, columns).

    `negative_weights` says for each cell how certain it is that no unlabeled object is there.
    """
    targets = np.zeros((BOX_WEIGHT + 1, *negative_weights.shape), np.float32)
    targets[COLOR_INDEX] = NO_COLOR
    targets[OBJECTNESS_WEIGHT] = negative_weights
    cell_centers = (np.indices(negative_weights.shape, np.float32)[::-1] + 0.5) * CELL_PX
    # Small objects are written last, so that they keep their few cells.
    for row in objects[np.argsort(-compute_areas(objects))]:
        size = (row[2:4] - row[:2])[:, None, None]
        offsets = (row[:2, None, None] + size / 2) - cell_centers
        distances = np.abs(offsets)
        is_positive = (distances <= np.maximum(POSITIVE_RADIUS * size, CELL_PX / 2)).all(0)
        is_near = (distances <= np.maximum(NEUTRAL_RADIUS * size, CELL_PX)).all(0)
        positive_count = max(1, int(is_positive.sum()))
        object_weight = positive_count**OBJECT_WEIGHT_EXPONENT
        encoded_offsets = offsets / (CELL_PX + OFFSET_SIZE_FRACTION * size)
        log_sizes = np.broadcast_to(np.log(size / CELL_PX), offsets.shape)
        targets[BOX, is_near] = np.concatenate([encoded_offsets, log_sizes])[:, is_near]
        targets[CLASS_INDEX, is_near], targets[COLOR_INDEX, is_near] = row[4:6]
        targets[OBJECTNESS, is_near] = is_positive[is_near]
        targets[OBJECTNESS_WEIGHT, is_near] = is_positive[is_near] * object_weight / positive_count
        targets[BOX_WEIGHT, is_near] = object_weight / 2 / max(1, is_near.sum())
        targets[BOX_WEIGHT, is_positive] += object_weight / 2 / positive_count
    return targets


def compute_loss(output: Tensor, targets: Tensor) -> Tensor:
    """Focal loss on objectness, L1 on the box, and cross-entropy on class and color, per unit of object weight."""
    output = output.float()
    logits, labels = output[:, OBJECTNESS], targets[:, OBJECTNESS]
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none")
    objectness_loss = cross_entropy * (logits.sigmoid() - labels).abs()
    box_loss = (output[:, BOX] - targets[:, BOX]).abs().sum(1)
    class_loss = functional.cross_entropy(output[:, CLASSES], targets[:, CLASS_INDEX].long(), reduction="none")
    color_indices = targets[:, COLOR_INDEX].long()
    color_loss = functional.cross_entropy(output[:, COLORS], color_indices, ignore_index=NO_COLOR, reduction="none")
    object_loss = BOX_LOSS_WEIGHT * box_loss + CLASS_LOSS_WEIGHT * class_loss + COLOR_LOSS_WEIGHT * color_loss
    total = objectness_loss * targets[:, OBJECTNESS_WEIGHT] + object_loss * targets[:, BOX_WEIGHT]
    return total.sum() / torch.clamp(targets[:, BOX_WEIGHT].sum(), min=1)
