"""The manual's parameter tables, topics and links, against the running nodes."""

import re
from pathlib import Path

import pytest
import yaml
from executables import SHARE_DIRECTORY
from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python

ROOT = Path(__file__).parent.parent.parent


def parse_parameter_table(page):
    """Returns the documented default and range of each parameter on `page`."""
    text = (ROOT / f"docs/{page}.md").read_text().split("| Parameter | Default | Range | Meaning |\n")[1]
    rows = [[cell.strip() for cell in line.split("|")] for line in text.split("\n\n")[0].splitlines()[1:]]
    return {name: (yaml.safe_load(row[2].strip("`")), row[3]) for row in rows for name in re.findall("`(.+?)`", row[1])}


def flatten_parameters(tree, prefix=""):
    if not isinstance(tree, dict):
        return {prefix[1:]: tree}
    return {
        name: value
        for key, branch in tree.items()
        for name, value in flatten_parameters(branch, f"{prefix}.{key}").items()
    }


@pytest.mark.parametrize("node", sorted(path.stem for path in (ROOT / "src/bin").glob("*_node.rs")))
def test_node_page_matches_parameters_and_topics(client, start_node, sea_sequence, node):
    def get_rejection_reason(name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return client.call_service(SetParameters, f"{node}/set_parameters", parameters=[change]).results[0].reason

    required = {"replay_node": {"path": str(sea_sequence)}, "mavlink_node": {"endpoint": "serial:/no/device:57600"}}
    start_node(node, required.get(node, {}))
    names = list(client.call_service(ListParameters, f"{node}/list_parameters").result.names)
    values = client.call_service(GetParameters, f"{node}/get_parameters", names=names).values
    defaults = {
        name: "" if name in required.get(node, {}) else parameter_value_to_python(value)
        for name, value in zip(names, values, strict=True)
    }
    defaults = {
        name: value if isinstance(value, str | int | float) else list(value) for name, value in defaults.items()
    }
    documented = {
        **parse_parameter_table("nodes"),
        **(parse_parameter_table("replay_node") if node == "sim_node" else {}),
        **parse_parameter_table(node),
    }
    assert set(parse_parameter_table(node)) <= set(names)
    assert defaults == {name: documented.get(name, [None])[0] for name in names}
    if (config_path := SHARE_DIRECTORY / f"config/{node.removesuffix('_node')}.yaml").exists():
        configured = flatten_parameters(yaml.safe_load(config_path.read_text())["/**"]["ros__parameters"])
        assert {**configured, "use_sim_time": False} == defaults

    for name in names:
        default, allowed = documented[name]
        if limits := re.match(r"(\S+) to ([\d.]+)", allowed):
            out_of_range = float(limits[2]) + 4
            reason = get_rejection_reason(name, [out_of_range] * 3 if isinstance(default, list) else out_of_range)
            assert reason.endswith(f"from {limits[0]}"), name
        elif allowed:
            accepted = get_rejection_reason(name, "?").split("expected")[1]
            assert re.findall("`(.+?)`", accepted) == re.findall("`(.+?)`", allowed)

    topic_prefix = f"{client.get_namespace()}/{node}/"
    client.wait_for_discovery(node)
    topics = {
        topic.replace(topic_prefix, "~/")
        for topic, _ in client.get_topic_names_and_types()
        if topic.startswith(topic_prefix)
    }
    assert topics == set(re.findall(r"`(~/\w+)`", (ROOT / f"docs/{node}.md").read_text())) - {"~/cancel"}


def test_links_resolve():
    for page in [ROOT / "README.md", ROOT / "models/README.md", *(ROOT / "docs").glob("*.md")]:
        for file, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
