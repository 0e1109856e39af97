# Every parameter of complexity_node, at its default. A copy needs only those that you change.
# docs/complexity_node.md and docs/nodes.md give their meanings and ranges.
# `sightline complexity --config` reads the same file.
/**:
  ros__parameters:
    method: elements
    model: ""
    smoothing_s: 1.0
    threads: 1
    sea_model: ""
    own_boat_mask: ""
    imu:
      source: auto
      ned: false
      mount_rpy_deg: [0.0, 0.0, 0.0]
      time_offset_s: 0.0
      max_gap_s: 0.1
    node:
      transport: auto
      lockstep: false
