"""Combines the datasets' annotations and the teachers' output into the scenes and sprites that tiles are made from."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from ..datasets import WATER
from .boxes import BOAT, BUOY, PERSON, compute_areas, compute_coverages, suppress_non_maxima
from .sources import SourceImage
from .teachers import CROP_SIDE_PX, CROPS_PER_MOSAIC, Teachers

# This camera is never trained on. It has a wide lens, a bow in view and urban shores.
VALIDATION_CAMERA = "tampere"
# Each image with boxes is a photograph from a different camera, and one in this many is held out too.
VALIDATION_IMAGE_STRIDE = 12
# DETR's scores are close to 0 or 1, and the detections between are mostly too small or too crowded to be sure of.
MIN_LABEL_SCORE, MAX_DUPLICATE_IOU = 0.8, 0.4
# Smaller objects give masks too coarse to paste, and below this estimated IoU SAM's masks are often partial.
MIN_SPRITE_SIDE_PX, MIN_MASK_SCORE = 28, 0.7
# A mask must span this fraction of its box in both directions.
MIN_MASK_EXTENT_FRACTION = 0.7
# Pasted objects are small, so sprites are stored at no more than this size.
MAX_SPRITE_SIDE_PX = 128
# SAM takes half a second per object on one core, which limits the number of sprites.
MAX_SPRITE_COUNTS = {BOAT: 1024, BUOY: 192, PERSON: 48}
# The context around a box that SAM gets, as a factor of the box's longer side.
CROP_MARGIN_FACTOR = 1.15
# Most annotated boats are long ships that look alike, so only one in this many of those becomes a sprite.
LONG_SHIP_ASPECT, LONG_SHIP_STRIDE = 2.2, 3
# A detection that reaches this close to the bottom edge is the camera's own vessel.
EGO_MARGIN_FRACTION = 0.03


@dataclass
class Scene:
    """An encoded image and segmentation. Objects are rows of (left, top, right, bottom, class)."""

    dataset: str
    width_px: int
    encoded_image: bytes
    encoded_segmentation: bytes
    objects: np.ndarray
    uncertain_boxes: np.ndarray
    is_annotated: bool
    is_land: bool


@dataclass
class Sprite:
    """An object cut out of a scene, as an encoded image and an encoded alpha mask."""

    class_index: int
    encoded_image: bytes
    encoded_alpha: bytes


@dataclass
class Corpus:
    """The material of one split."""

    scenes: list[Scene] = field(default_factory=list)
    sprites: list[Sprite] = field(default_factory=list)


def build_corpora(sources: list[SourceImage], model_directory: Path, cache_directory: Path) -> tuple[Corpus, Corpus]:
    """Returns the training and the validation corpus, which share no camera."""
    teachers = Teachers(model_directory, cache_directory)
    training, validation = Corpus(), Corpus()
    for index, source in enumerate(sources):
        scene = _create_scene(source, *teachers.label_image(source))
        is_photograph = scene.is_annotated or source.dataset == "bsds500"
        is_held_out = source.dataset == VALIDATION_CAMERA or (is_photograph and index % VALIDATION_IMAGE_STRIDE == 0)
        (validation if is_held_out else training).scenes.append(scene)
        if (index + 1) % 100 == 0:
            print(f"teachers: {index + 1}/{len(sources)} images", flush=True)
    training.sprites = _cut_sprites(training.scenes, teachers, 1)
    validation.sprites = _cut_sprites(validation.scenes, teachers, 1 / VALIDATION_IMAGE_STRIDE)
    return training, validation


def decode_image(encoded: bytes, flags: int = cv2.IMREAD_COLOR_RGB) -> np.ndarray:
    return np.asarray(cv2.imdecode(np.frombuffer(encoded, np.uint8), flags))


def _encode_image(pixels: np.ndarray, suffix: str) -> bytes:
    return cv2.imencode(suffix, pixels)[1].tobytes()


def _create_scene(source: SourceImage, segmentation: np.ndarray, detections: np.ndarray) -> Scene:
    is_annotated = len(source.annotations) > 0
    height, width = segmentation.shape
    objects, uncertain = detections, detections[:0]
    if not is_annotated:
        if not source.is_land:
            detections = detections[detections[:, 3] < (1 - EGO_MARGIN_FRACTION) * height]
        detections = detections[suppress_non_maxima(detections, detections[:, 5], MAX_DUPLICATE_IOU)]
        is_label = detections[:, 5] >= MIN_LABEL_SCORE
        if not source.is_land:
            # DETR has no class for buoys and often calls them people; people on a boat or a quay are no targets.
            is_label &= detections[:, 4] == BOAT
            is_label &= np.array([_touches_water(box, segmentation) for box in detections], bool)
        objects, uncertain = detections[is_label], detections[~is_label]
    encoded = source.path.read_bytes(), _encode_image(segmentation, ".png")
    return Scene(source.dataset, width, *encoded, objects[:, :5], uncertain[:, :4], is_annotated, source.is_land)


def _touches_water(box: np.ndarray, segmentation: np.ndarray) -> bool:
    left, top, right, bottom = box[:4].astype(int)
    margin_px = max(6, (bottom - top) // 3)
    return bool((segmentation[top : bottom + margin_px, left : right + 1] == WATER).any())


def _select_sprite_objects(scene: Scene, scene_index: int) -> np.ndarray:
    """Returns the objects that are large, complete and not occluded by another."""
    objects = scene.objects
    sizes = objects[:, 2:4] - objects[:, :2]
    is_selected = sizes.max(1) >= MIN_SPRITE_SIDE_PX
    is_selected &= (objects[:, 0] > 2) & (objects[:, 2] < scene.width_px - 2) & (compute_areas(objects) > 0)
    is_selected &= compute_coverages(objects, objects).sum(1) < 1.3
    if scene.is_land:
        is_selected &= objects[:, 4] == PERSON
    if scene.is_annotated and scene_index % LONG_SHIP_STRIDE:
        is_selected &= (objects[:, 4] == BUOY) | (sizes[:, 0] < LONG_SHIP_ASPECT * sizes[:, 1])
    return np.asarray(objects[is_selected])


def _cut_sprites(scenes: list[Scene], teachers: Teachers, budget_fraction: float) -> list[Sprite]:
    crops, boxes, classes = [], [], []
    for class_index, max_count in MAX_SPRITE_COUNTS.items():
        candidates = [
            (scene, row)
            for scene_index, scene in enumerate(scenes)
            for row in _select_sprite_objects(scene, scene_index)
            if row[4] == class_index
        ]
        count = min(len(candidates), math.ceil(max_count * budget_fraction))
        for scene, row in (candidates[index * len(candidates) // count] for index in range(count)):
            scale = CROP_SIDE_PX / CROP_MARGIN_FACTOR / (row[2:4] - row[:2]).max()
            offset = CROP_SIDE_PX / 2 - scale * (row[:2] + row[2:4]) / 2
            transform = np.column_stack([scale * np.eye(2), offset])
            pixels = decode_image(scene.encoded_image)
            crops.append(cv2.warpAffine(pixels, transform, (CROP_SIDE_PX,) * 2, borderMode=cv2.BORDER_REPLICATE))
            boxes.append(scale * row[:4] + np.tile(offset, 2))
            classes.append(class_index)
    sprites = []
    for start in range(0, len(crops), CROPS_PER_MOSAIC):
        batch = slice(start, start + CROPS_PER_MOSAIC)
        masks, scores = teachers.segment_objects(crops[batch], boxes[batch])
        for crop, box, class_index, mask, score in zip(
            crops[batch], boxes[batch], classes[batch], masks, scores, strict=True
        ):
            left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
            spans_box = (np.array([width, height]) > MIN_MASK_EXTENT_FRACTION * (box[2:] - box[:2])).all()
            if score >= MIN_MASK_SCORE and spans_box:
                rgba = np.dstack([crop, mask.astype(np.uint8) * 255])[top : top + height, left : left + width]
                sprites.append(_create_sprite(class_index, rgba))
        print(f"teachers: {start + len(masks)}/{len(crops)} object masks", flush=True)
    return sprites


def _create_sprite(class_index: int, rgba: np.ndarray) -> Sprite:
    scale = MAX_SPRITE_SIDE_PX / max(rgba.shape)
    rgba = cv2.resize(rgba, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    bgr = cv2.cvtColor(rgba, cv2.COLOR_RGBA2BGR)
    return Sprite(class_index, _encode_image(bgr, ".jpg"), _encode_image(rgba[..., 3], ".png"))
