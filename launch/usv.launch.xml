<launch>
  <arg name="image" default="image" description="The camera's image topic. Its /compressed variant is detected automatically."/>
  <arg name="camera_info" default="camera_info" description="The camera's calibration topic; optional."/>
  <arg name="imu" default="imu" description="The IMU's topic; optional."/>
  <arg name="odom" default="odom" description="The boat's odometry; optional."/>
  <arg name="config" default="$(find-pkg-share sightline)/config/horizon.yaml" description="horizon_node's parameters."/>
  <arg name="camera_height_m" default="as_configured" description="The camera's height above the water; required for ranges and the scan."/>
  <arg name="field_of_view_deg" default="as_configured" description="The horizontal field of view of an uncalibrated camera."/>
  <arg name="complexity" default="true" description="Also start complexity_node."/>
  <arg name="complexity_config" default="$(find-pkg-share sightline)/config/complexity.yaml"
       description="complexity_node's parameters."/>
  <arg name="autopilot" default=""
       description="An ArduPilot autopilot's endpoint, such as serial:/dev/ttyACM0:115200; starts mavlink_node."/>
  <arg name="mavlink_config" default="$(find-pkg-share sightline)/config/mavlink.yaml"
       description="mavlink_node's parameters."/>
  <arg name="namespace" default="" description="The nodes' namespace, for a boat with several cameras."/>
  <arg name="use_sim_time" default="false" description="Take the time from /clock."/>
  <arg name="lockstep" default="false" description="Wait for the IMU data of each image, as in a replay."/>
  <arg name="rviz" default="false" description="Also start rviz."/>

  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE"
           value="$(env FASTRTPS_DEFAULT_PROFILES_FILE '$(find-pkg-share sightline)/config/fastdds.xml')"/>

  <node pkg="sightline" exec="horizon_node" name="horizon_node" namespace="$(var namespace)" output="screen">
    <param from="$(var config)"/>
    <env name="SIGHTLINE_PEER_NODE" value="complexity_node"/>
    <env name="SIGHTLINE_PEER_CONFIG" value="$(var complexity_config)"/>
    <param name="camera_height_m" value="$(var camera_height_m)"/>
    <param name="field_of_view_deg" value="$(var field_of_view_deg)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param name="node.lockstep" value="$(var lockstep)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="odom" to="$(var odom)"/>
  </node>

  <node if="$(var complexity)" pkg="sightline" exec="complexity_node" name="complexity_node"
        namespace="$(var namespace)" output="screen">
    <param from="$(var complexity_config)"/>
    <env name="SIGHTLINE_PEER_NODE" value="horizon_node"/>
    <env name="SIGHTLINE_PEER_CONFIG" value="$(var config)"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param name="node.lockstep" value="$(var lockstep)"/>
    <remap from="image" to="$(var image)"/>
    <remap from="camera_info" to="$(var camera_info)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="odom" to="$(var odom)"/>
  </node>

  <node if="$(eval '\'$(var autopilot)\' != \'\'')" pkg="sightline" exec="mavlink_node" name="mavlink_node"
        namespace="$(var namespace)" output="screen">
    <param from="$(var mavlink_config)"/>
    <param name="endpoint" value="$(var autopilot)" type="str"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="imu" to="$(var imu)"/>
    <remap from="odom" to="$(var odom)"/>
  </node>

  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" namespace="$(var namespace)"
        args="-d $(find-pkg-share sightline)/config/usv.rviz -f $(var namespace)/camera_level">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>
</launch>
