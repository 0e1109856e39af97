# Every parameter of mavlink_node, at its default. A copy needs only those that you change.
# docs/mavlink_node.md gives their meanings and ranges.
/**:
  ros__parameters:
    endpoint: ""
    system_id: 1
    failsafe:
      action: hold
      timeout_s: 1.0
    odom_frame: odom
    base_frame: base_link
    publish_tf: true
    sigma:
      tilt_deg: 0.5
      heading_deg: 3.0
      position_m: 0.5
      velocity_m_s: 0.1
