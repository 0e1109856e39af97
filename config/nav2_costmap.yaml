# Nav2's local costmap, fed by horizon_node. Merge this into your Nav2 parameters; docs/nav2.md explains it.
# horizon_node needs the boat's odometry, and tf must link the camera's optical frame to robot_base_frame.
local_costmap:
  local_costmap:
    ros__parameters:
      global_frame: odom
      robot_base_frame: base_link
      update_frequency: 10.0
      publish_frequency: 2.0
      rolling_window: true
      width: 50
      height: 50
      resolution: 0.25
      robot_radius: 1.0
      # Water that the camera has not observed stays unknown.
      track_unknown_space: true
      plugins: [water_layer, scan_watchdog_layer, inflation_layer]
      # The grid remembers obstacles in the blind zone and out of view, and has no range that depends on the camera's height.
      water_layer:
        plugin: nav2_costmap_2d::StaticLayer
        map_topic: /horizon_node/costmap
        map_subscribe_transient_local: false
      # Changes no cell. A static layer never expires, so this one stops the boat when the camera or horizon_node dies.
      scan_watchdog_layer:
        plugin: nav2_costmap_2d::ObstacleLayer
        footprint_clearing_enabled: false
        observation_sources: sightline
        sightline:
          topic: /horizon_node/scan
          data_type: LaserScan
          # Nav2 checks the age only of a source that marks or clears. With a range of zero, it marks nothing.
          marking: true
          obstacle_max_range: 0.0
          # Nav2 would clear each beam from the camera on, and so erase obstacles in the blind zone.
          clearing: false
          # The costmap is no longer current when no scan arrives for this many seconds.
          expected_update_rate: 1.0
      inflation_layer:
        plugin: nav2_costmap_2d::InflationLayer
        inflation_radius: 3.0
        cost_scaling_factor: 1.0
