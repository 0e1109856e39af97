# Every parameter of horizon_node, at its default. A copy needs only those that you change.
# docs/horizon_node.md and docs/nodes.md give their meanings and ranges.
# `sightline horizon --config` reads the same file.
/**:
  ros__parameters:
    method: learned
    threads: 1
    model: ""
    prior_interval_s: 0.68
    own_boat_mask: ""
    camera_height_m: 0.0
    field_of_view_deg: 0.0
    attitude_error_deg: 0.5
    level_frame: camera_level
    imu:
      source: auto
      ned: false
      mount_rpy_deg: [0.0, 0.0, 0.0]
      time_offset_s: 0.0
      max_gap_s: 0.1
    gmm:
      start: texture
      side_px: 72
      strips: 12
      tolerance: 40.0
      max_iterations: 50
      line_prior: true
      smoothing: true
      outliers: true
      warm_start: true
    node:
      transport: auto
      lockstep: false
