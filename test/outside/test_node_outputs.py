"""The metric outputs, checked against the simulator's ground-truth attitude."""

import csv
import math

import numpy as np
import pytest
from nav_msgs.msg import OccupancyGrid
from rclpy.time import Time
from sensor_msgs.msg import Image, LaserScan
from sightline.msg import Obstacles, Tracks
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray


def get_cost(grid, x_m, y_m):
    origin, resolution_m = grid.info.origin.position, grid.info.resolution
    return grid.data[int((y_m - origin.y) / resolution_m) * grid.info.width + int((x_m - origin.x) / resolution_m)]


def test_metric_outputs_match_ground_truth(client, start_node, sea_sequence):
    message_types = {"scan": LaserScan, "obstacles": Obstacles, "markers": MarkerArray, "overlay": Image}
    message_types |= {"tracks": Tracks, "costmap": OccupancyGrid}
    outputs = [
        client.collect_messages(message_type, f"horizon_node/{name}") for name, message_type in message_types.items()
    ]
    outputs.append(client.collect_messages(TFMessage, "/tf"))
    start_node("horizon_node", {"camera_height_m": 1, "node.lockstep": True})
    client.wait_for_discovery()
    start_node("replay_node", {"path": str(sea_sequence), "rate": 0.5})
    ground_truths = list(csv.DictReader((sea_sequence / "attitude.csv").read_text().splitlines()))
    client.wait_until(lambda: all(len(output) == len(ground_truths) for output in outputs))

    checked_count = 0
    for ground_truth, scan, obstacles, markers, overlay, tracks, grid, tf in zip(ground_truths, *outputs, strict=True):
        # Nav2 uses a scan only once tf covers the 50 ms after it.
        transform, later = tf.transforms
        lookahead = Time.from_msg(later.header.stamp) - Time.from_msg(transform.header.stamp)
        assert lookahead.nanoseconds > 50e6 and later.transform == transform.transform
        assert (transform.header, transform.child_frame_id) == (overlay.header, scan.header.frame_id)
        assert (overlay.encoding, overlay.width, scan.header.stamp) == ("rgb8", 400, overlay.header.stamp)
        roll, pitch = (math.radians(float(ground_truth[key])) for key in ("roll_deg", "pitch_deg"))
        down = [math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch), math.sin(pitch)]
        assert [getattr(transform.transform.translation, axis) for axis in "xyz"] == pytest.approx(down, abs=0.01)

        ranges_m = np.array(scan.ranges)
        assert scan.range_max == outputs[0][0].range_max
        assert np.isinf(ranges_m).mean() > 0.6 and 1.5 < scan.range_min <= np.nanmin(ranges_m)
        ranged_obstacles = [obstacle for obstacle in obstacles.obstacles if obstacle.range_m > 0]
        assert {item.id for item in obstacles.obstacles} == {item.id for item in tracks.tracks if not item.unobserved_s}
        located_tracks = {item.id: item for item in tracks.tracks if not math.isnan(item.position.x)}
        assert {marker.id for marker in markers.markers if marker.ns == "label"} == set(located_tracks)
        assert tracks.header == grid.header == scan.header
        assert [get_cost(grid, *position) for position in [(1, 0), (5, 0), (-5, 0)]] == [-1, 0, -1]
        for obstacle in (item for item in ranged_obstacles if item.range_m < 0.9 * scan.range_max):
            beam = round((math.radians(obstacle.bearing_deg) - scan.angle_min) / scan.angle_increment)
            assert np.nanmin(ranges_m[max(beam - 12, 0) : beam + 13]) < obstacle.range_m + 2 * obstacle.range_sigma_m
            if track := located_tracks.get(obstacle.id):
                assert math.hypot(track.position.x, track.position.y) == pytest.approx(obstacle.range_m, abs=0.01)
                checked_count += 1
    assert checked_count > 0
