# Every parameter of planner_node, at its default. A copy needs only those that you change.
# docs/planner_node.md and docs/nodes.md give their meanings and ranges.
/**:
  ros__parameters:
    drive: false
    stamped: false
    base: differential
    radius_m: 0.3
    margin_m: 0.05
    speed_m_s: 0.3
    turn_rad_s: 0.8
    acceleration_m_s2: 0.6
    turn_acceleration_rad_s2: 2.0
    goal_tolerance_m: 0.08
    range_m: 4.0
    start_clear_m: 0.0
    base_height_m: 0.0
    camera:
      height_m: 0.0
      forward_m: 0.0
      pitch_deg: 0.0
    level_frame: camera_level
    imu:
      source: auto
      ned: false
      mount_rpy_deg: [0.0, 0.0, 0.0]
      time_offset_s: 0.0
      max_gap_s: 0.1
