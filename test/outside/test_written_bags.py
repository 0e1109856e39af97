"""`sightline convert` and results as MCAP, read back by `rosbags`, `mcap` and ROS's own types."""

import importlib.util
import signal
import subprocess
import time

import numpy as np
import pytest
import yaml
from bags import MessageFactory, read_bag
from client import assert_same_result
from executables import (
    EXECUTABLE_DIRECTORY,
    TIMEOUT_S,
    get_gmm_results,
    read_image,
    run_horizon,
    run_sightline,
    run_unchecked,
)
from mcap.reader import make_reader
from mcap.records import Message
from mcap.stream_reader import StreamReader
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import Image
from sightline.msg import Horizon


@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_converted_directory_has_all_topics_and_gives_same_results(sea_sequence, tmp_path, storage):
    bag = tmp_path / "bag"
    extrinsics_options = ["--set", "imu.mount_rpy_deg=[0, 2, 0]"]
    run_sightline("convert", sea_sequence, "--out", bag, "--storage", storage, *extrinsics_options)
    topics = read_bag(bag)
    files = sorted((sea_sequence / "images").iterdir())
    assert [bytes(message.data) for message in topics["/image/compressed"]] == [file.read_bytes() for file in files]
    samples = np.loadtxt(sea_sequence / "imu.csv", delimiter=",", skiprows=1)
    assert [sample.linear_acceleration.z for sample in topics["/imu"]] == list(samples[:, -1])
    calibration = yaml.safe_load((sea_sequence / "camera.yaml").read_text())
    assert [list(info.k) for info in topics["/camera_info"]] == [calibration["camera_matrix"]["data"]] * len(files)
    assert [transform.child_frame_id for transform in topics["/tf_static"][0].transforms] == ["camera_optical", "imu"]
    run_sightline("complexity", bag, "--method", "texture", "--out", bag / "results.mcap")
    assert get_gmm_results(bag) == get_gmm_results(sea_sequence, *extrinsics_options) != get_gmm_results(sea_sequence)

    # Humble accepts QoS policies only as integers in a YAML string.
    metadata = yaml.safe_load((bag / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    topic_metadata = {
        topic["topic_metadata"]["name"]: topic["topic_metadata"] for topic in metadata["topics_with_message_count"]
    }
    assert metadata["version"] == 5
    assert yaml.safe_load(topic_metadata["/tf_static"]["offered_qos_profiles"])[0]["durability"] == 1


def test_result_bag_contains_node_topics(sea_sequence, tmp_path):
    height = "--set", "camera_height_m=1"
    run_sightline("horizon", sea_sequence, "--out", tmp_path / "sea.mcap", *height)
    with (tmp_path / "sea.mcap").open("rb") as file:
        stored = list(make_reader(file, validate_crcs=True).iter_messages())
    masks, horizons = (
        [
            deserialize_message(message.data, message_type)
            for _, channel, message in stored
            if channel.topic.endswith(name)
        ]
        for name, message_type in [("/mask", Image), ("/horizon", Horizon)]
    )
    for result in zip(run_horizon(sea_sequence, tmp_path / "out", *height), masks, horizons, strict=True):
        assert_same_result(*result)

    run_sightline("complexity", sea_sequence, "--out", tmp_path / "complexity.mcap")
    run_sightline("scene", sea_sequence, "--out", tmp_path / "scene.mcap")
    for file, node, names in [
        ("sea", "horizon", "mask horizon obstacles tracks scan costmap overlay markers"),
        ("complexity", "complexity", "complexity score panel"),
        ("scene", "scene", "regions floor free_floor overlay"),
    ]:
        counts = {
            topic: len(messages) for topic, messages in read_bag(tmp_path / f"{file}.mcap").items() if topic != "/tf"
        }
        assert counts == {f"/{node}_node/{name}": 12 for name in names.split()}


def test_output_needs_overwrite_flag_and_input_is_never_overwritten(sea_sequence, tmp_path):
    bag = tmp_path / "bag"
    notes = tmp_path / "mine/notes.txt"
    notes.parent.mkdir()
    notes.write_text("mine")
    cases = [
        (["convert", sea_sequence, "--out", bag], 0),
        (["convert", sea_sequence, "--out", bag], 1),
        (["convert", sea_sequence, "--out", bag, "--overwrite"], 0),
        (["convert", bag, "--out", bag, "--overwrite"], 1),
        (["horizon", bag, "--out", bag / "bag_0.mcap", "--overwrite"], 1),
        (["convert", bag / "metadata.yaml", "--out", bag / "bag_0.mcap", "--overwrite"], 1),
        (["convert", sea_sequence, "--out", notes.parent, "--overwrite"], 1),
        (["convert", sea_sequence, "--out", notes, "--overwrite"], 1),
    ]
    assert [run_unchecked(*arguments).returncode for arguments, _ in cases] == [status for _, status in cases]
    assert len(read_bag(bag)["/image/compressed"]) == 12
    assert notes.read_text() == "mine"


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_bag_of_another_program_is_never_overwritten(sea_sequence, tmp_path, storage):
    factory = MessageFactory()
    bag = factory.write_bag(tmp_path / "trip", factory.make_sequence_records(sea_sequence)[:2], storage=storage)
    file = next(bag.glob("trip*"))
    file = file.rename(bag / f"trip_0{file.suffix}")
    (tmp_path / "notes.mcap").write_text("not a bag")
    original_tree = read_tree(tmp_path)
    for command, output in [("convert", bag), ("convert", file), ("horizon", tmp_path / "notes.mcap")]:
        process = run_unchecked(command, sea_sequence, "--out", output, "--overwrite")
        assert process.returncode == 1
        assert "Sightline did not write it" in process.stderr
    assert read_tree(tmp_path) == original_tree


@pytest.mark.parametrize(("command", "name"), [("convert", "bag"), ("convert", "bag.db3"), ("horizon", "bag.mcap")])
def test_earlier_bag_is_replaced_only_by_a_complete_one(sea_sequence, tmp_path, command, name):
    images = tmp_path / "images"
    images.mkdir()
    output = tmp_path / "output" / name
    run_sightline(command, sea_sequence, "--out", output)
    original_tree = read_tree(output.parent)
    png = (sea_sequence / "images/00000.png").read_bytes()
    # First the only image is truncated, and then one of two.
    for file_name, data in [("1.png", png[:1000]), ("0.png", png)]:
        (images / file_name).write_bytes(data)
        process = run_unchecked(command, images, "--out", output, "--overwrite")
        assert process.returncode == 1
        assert "kept the earlier" in process.stderr
        assert read_tree(output.parent) == original_tree
    (images / "1.png").unlink()
    run_sightline(command, images, "--out", output, "--overwrite")
    assert read_tree(output.parent).keys() == original_tree.keys()
    assert {len(messages) for messages in read_bag(output).values()} == {1}


def test_renamed_bag_is_replaced_with_another_storage(sea_sequence, tmp_path):
    run_sightline("convert", sea_sequence, "--out", tmp_path / "old", "--storage", "sqlite3")
    bag = (tmp_path / "old").rename(tmp_path / "new")
    run_sightline("convert", sea_sequence, "--out", bag, "--overwrite")
    assert sorted(path.name for path in bag.iterdir()) == ["metadata.yaml", "new_0.mcap"]


def test_input_without_readable_image_leaves_no_bag(tmp_path):
    (tmp_path / "0.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    assert run_unchecked("convert", tmp_path / "0.png", "--out", tmp_path / "bag").returncode == 1
    assert not (tmp_path / "bag").exists()


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_run_keeps_completed_frames(sea_sequence, tmp_path, signal_number):
    (tmp_path / "long").mkdir()
    for index in range(20_000):
        (tmp_path / f"long/{index}.png").symlink_to(sea_sequence / "images/00000.png")
    bag = tmp_path / "results.mcap"
    with subprocess.Popen([EXECUTABLE_DIRECTORY / "sightline", "horizon", tmp_path / "long", "--out", bag]) as process:
        deadline = time.monotonic() + TIMEOUT_S
        while not (bag.exists() and bag.stat().st_size > 2e6) and time.monotonic() < deadline:
            time.sleep(0.02)
        process.send_signal(signal_number)
    assert process.returncode != 0
    if signal_number == signal.SIGINT:
        assert len(read_bag(bag)["/horizon_node/mask"]) > 2
    with bag.open("rb") as file:
        messages = (record for record in StreamReader(file).records if isinstance(record, Message))
        assert len([next(messages) for _ in range(10)]) == 10
    process = run_unchecked("horizon", bag, "--image-topic", "/horizon_node/overlay", "--method", "gmm")
    assert process.stdout.count("\n") > 2
    assert ("is truncated" in process.stderr) == (signal_number == signal.SIGKILL)


@pytest.mark.skipif(not importlib.util.find_spec("ros2bag"), reason="ros2 bag is not installed")
@pytest.mark.parametrize("storage", ["mcap", "sqlite3"])
def test_ros2_bag_play_loops_converted_bag_through_node(client, start_node, sea_sequence, tmp_path, storage):
    run_sightline("convert", sea_sequence, "--out", tmp_path / "bag", "--storage", storage)
    start_node(
        "horizon_node",
        {"use_sim_time": True},
        ["-r", "image:=/image", "-r", "imu:=/imu", "-r", "camera_info:=/camera_info"],
    )
    masks, horizons = client.collect_results()
    with subprocess.Popen(
        ["ros2", "bag", "play", tmp_path / "bag", "--clock", "--loop"], stdin=subprocess.DEVNULL
    ) as player:
        try:
            client.wait_until(lambda: len(horizons) > 60)
        finally:
            player.terminate()
    assert {horizon.source for horizon in horizons[-12:]} == {"both"}
    assert client.get_diagnostics()["imu_mounting"] == "from tf"
    ground_truth = read_image(sea_sequence / f"masks/{round(masks[-1].header.stamp.nanosec / 4e7):05d}.png")
    assert (np.array(masks[-1].data) == ground_truth.ravel()).mean() > 0.97
