"""Lists the detector's source images with the annotations that their datasets provide."""

import csv
import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..datasets import list_images, list_pairs
from .boxes import CLASS_NAMES

# Consecutive images of these datasets are near duplicates, so only one in this many goes to the teachers.
IMAGE_STRIDES = {"mastr1325": 2, "intcatch": 3, "tampere": 8, "harbours": 2, "camvid": 5}


@dataclass(frozen=True)
class SourceImage:
    """`annotations` has rows of (left, top, right, bottom, class). Land images show no water to navigate."""

    dataset: str
    path: Path
    mask_path: Path | None
    annotations: np.ndarray
    is_land: bool = False

    def compute_digest(self) -> str:
        """Hashes the image and its annotations, which together determine the teachers' output."""
        mask_bytes = self.mask_path.read_bytes() if self.mask_path else b""
        return hashlib.sha256(self.path.read_bytes() + mask_bytes + self.annotations.tobytes()).hexdigest()[:20]


def list_sources(data_directory: Path) -> list[SourceImage]:
    """Reads `detection/train` and `sea/train`, and the land images of CamVid and BSDS500 where they exist."""
    no_annotations = np.zeros((0, 5), np.float32)
    sources = []
    for directory in sorted((data_directory / "detection/train").iterdir()):
        annotations = _read_annotations(directory / "boxes.csv")
        for path in list_images(directory / "images")[:: IMAGE_STRIDES.get(directory.name, 1)]:
            sources.append(SourceImage(directory.name, path, None, annotations.get(path.name, no_annotations)))
    for directory in sorted((data_directory / "sea/train").iterdir()):
        for pair in list_pairs(directory)[:: IMAGE_STRIDES.get(directory.name, 1)]:
            sources.append(SourceImage(directory.name, pair.image_path, pair.mask_path, no_annotations))
    for dataset, subdirectory in (("camvid", "floor/train/camvid/images"), ("bsds500", "bsds500/images/train")):
        if (data_directory / subdirectory).is_dir():
            for path in list_images(data_directory / subdirectory)[:: IMAGE_STRIDES.get(dataset, 1)]:
                sources.append(SourceImage(dataset, path, None, no_annotations, is_land=True))
    return sources


def _read_annotations(path: Path) -> dict[str, np.ndarray]:
    if not path.exists():
        return {}
    rows_by_image: dict[str, list[list[float]]] = {}
    with path.open() as file:
        for line_number, row in enumerate(csv.DictReader(file), 2):
            try:
                left, top, width, height = (float(row[key]) for key in ("left", "top", "width", "height"))
                annotation = [left, top, left + width, top + height, CLASS_NAMES.index(row["class_name"])]
                rows_by_image.setdefault(row["image"], []).append(annotation)
            except (KeyError, TypeError, ValueError) as error:
                expected = f"image, class_name in {CLASS_NAMES}, and numeric left, top, width and height"
                raise ValueError(f"{path}, line {line_number}: expected {expected}") from error
    return {image: np.array(rows, np.float32) for image, rows in rows_by_image.items()}
