# Every parameter of scene_node, at its default. A copy needs only those that you change.
# docs/scene_node.md and docs/nodes.md give their meanings and ranges.
# `sightline scene --config` reads the same file.
/**:
  ros__parameters:
    method: learned
    threads: 1
    model: ""
    prior_interval_s: 0.4
    boundary_threshold: 0.5
    own_body_mask: ""
    mfmk:
      kernel: multiple
      type_two: true
      clusters: 0
    imu:
      source: auto
      ned: false
      mount_rpy_deg: [0.0, 0.0, 0.0]
      time_offset_s: 0.0
      max_gap_s: 0.1
    node:
      transport: auto
      lockstep: false
