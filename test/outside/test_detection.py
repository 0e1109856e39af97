"""Regression tests of the detector on real images. Thresholds are just below the results on every third image."""

import csv
import json
import shutil

import pytest
from executables import run_sightline

MIN_IOU = 0.3


def compute_iou(first, second):
    width, height = (
        max(0, min(first[axis] + first[axis + 2], second[axis] + second[axis + 2]) - max(first[axis], second[axis]))
        for axis in (0, 1)
    )
    return width * height / (first[2] * first[3] + second[2] * second[3] - width * height)


def match_labels(dataset_directory, image_paths, input_directory):
    """Returns the true and the reported class (or None) of each labeled object, and the count of reported objects."""
    for path in image_paths:
        shutil.copy(path, input_directory)
    objects = {
        line["name"]: [obstacle for obstacle in line["obstacles"] if obstacle["class_name"] != "shore"]
        for line in map(json.loads, run_sightline("horizon", input_directory).splitlines())
    }
    pairs = []
    for row in csv.DictReader((dataset_directory / "boxes.csv").read_text().splitlines()):
        box = [float(row[key]) for key in ("left", "top", "width", "height")]
        if row["image"] in objects and min(box[2:]) >= 8:
            matches = (item["class_name"] for item in objects[row["image"]] if compute_iou(item["box"], box) >= MIN_IOU)
            pairs.append((row["class_name"], next(matches, None)))
    return pairs, sum(map(len, objects.values()))


@pytest.mark.parametrize(("name", "class_name", "min_recall"), [("ships", "boat", 0.72), ("robotx", "buoy", 0.68)])
def test_objects_are_detected_with_their_class(data_directory, tmp_path, name, class_name, min_recall):
    dataset_directory = data_directory / "detection/val" / name
    image_paths = sorted((dataset_directory / "images").iterdir())[::3]
    pairs, reported_count = match_labels(dataset_directory, image_paths, tmp_path)
    actual_classes = [actual for expected, actual in pairs if expected == class_name]
    assert actual_classes.count(class_name) > min_recall * len(actual_classes)
    unmatched_count = reported_count - sum(actual is not None for _, actual in pairs)
    assert unmatched_count < 1.8 * len(image_paths)


def test_hull_across_most_of_the_image_is_a_boat(data_directory, tmp_path):
    dataset_directory = data_directory / "detection/val/ships"
    image_paths = [next((dataset_directory / "images").glob(f"{stem}.*")) for stem in ("0005", "0026", "0034")]
    pairs, _ = match_labels(dataset_directory, image_paths, tmp_path)
    assert pairs.count(("boat", "boat")) >= len(image_paths)
