"""The ROS side of scripts/demo: starts replay_node and horizon_node, and listens as a user's own node would."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import PIL.Image
import rclpy
from ament_index_python import get_package_prefix
from geometry_msgs.msg import PointStamped
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import Image
from sightline.msg import Horizon, Obstacles

ACK_TOPIC = "demo/saved"
DISCOVERY_INTERVAL_S = 0.5
OUTPUTS = {"horizon": Horizon, "obstacles": Obstacles, "overlay": Image}


class Listener(Node):
    """Prints and saves each frame once all its outputs have arrived, then acknowledges it to the replay."""

    def __init__(self, output_directory: Path) -> None:
        super().__init__("demo")
        self.output_directory = output_directory
        self.frame_count = 0
        self.latest: dict[str, Horizon | Obstacles | Image] = {}
        self.discovery_timer = self.create_timer(DISCOVERY_INTERVAL_S, self.advertise_when_connected)
        for name, message_type in OUTPUTS.items():
            self.create_subscription(
                message_type, f"horizon_node/{name}", lambda message, n=name: self.handle_output(n, message), 3
            )

    def advertise_when_connected(self) -> None:
        """The replay starts once ACK_TOPIC exists, and an output that precedes discovery would be lost."""
        if all(self.count_publishers(f"horizon_node/{name}") for name in OUTPUTS):
            self.discovery_timer.cancel()
            self.ack_publisher = self.create_publisher(PointStamped, ACK_TOPIC, 1)

    def handle_output(self, name: str, message: Horizon | Obstacles | Image) -> None:
        self.latest[name] = message
        if len(self.latest) < len(OUTPUTS):
            return
        horizon, obstacles, overlay = (self.latest.pop(name) for name in OUTPUTS)
        print(f"{self.frame_count:5d}  {format_result(horizon, obstacles)}", flush=True)
        self.output_directory.mkdir(parents=True, exist_ok=True)
        image = PIL.Image.frombytes("RGB", (overlay.width, overlay.height), bytes(overlay.data))
        image.save(self.output_directory / f"{self.frame_count:05d}.jpg", quality=92)
        self.frame_count += 1
        self.ack_publisher.publish(PointStamped(header=overlay.header))


def format_result(horizon: Horizon, obstacles: Obstacles) -> str:
    line = f"horizon at row {horizon.row:6.1f}, tilt {horizon.tilt_deg:+5.1f} deg ({horizon.source})"
    ranges_m = [obstacle.range_m for obstacle in obstacles.obstacles if obstacle.range_m > 0]
    parts = [
        f"{horizon.ms:5.1f} ms",
        f"confidence {horizon.confidence:.2f}",
        "no horizon in view" if horizon.source == "none" else line,
        f"obstacles: {len(obstacles.obstacles)}" + (f", the nearest at {min(ranges_m):.1f} m" if ranges_m else ""),
    ]
    return " | ".join(parts)


def start_node(executable: str, **parameters: object) -> subprocess.Popen[bytes]:
    options = [f"{key}:={json.dumps(value, ensure_ascii=False)}" for key, value in parameters.items()]
    executable_path = Path(get_package_prefix("sightline"), "lib/sightline", executable)
    return subprocess.Popen(
        [executable_path, "--ros-args", *(argument for option in options for argument in ("-p", option))]
    )


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("path")
    parser.add_argument("--out", dest="output_directory", type=Path, required=True)
    parser.add_argument("--fps", type=float, default=0.0)
    parser.add_argument("--camera-height-m", type=float, default=0.0)
    arguments = parser.parse_args()

    rclpy.init()
    listener = Listener(arguments.output_directory)
    nodes = [
        start_node("horizon_node", camera_height_m=arguments.camera_height_m, **{"node.lockstep": True}),
        start_node("replay_node", path=arguments.path, fps=arguments.fps, results=[ACK_TOPIC]),
    ]
    try:
        while all(node.poll() is None for node in nodes):
            rclpy.spin_once(listener, timeout_sec=0.1)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    finally:
        for node in nodes:
            node.terminate()
    failed = any([node.wait() for node in nodes])
    print(f"{listener.frame_count} overlays are in {arguments.output_directory}")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
