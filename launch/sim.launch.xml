<launch>
  <arg name="world" default="room" description="A humanoid in a room, or a boat at sea.">
    <choice value="room"/>
    <choice value="sea"/>
  </arg>
  <arg name="seed" default="0" description="The random seed that generates the world."/>
  <arg name="send_goal" default="false" description="Publish the world's goal instead of waiting for one from rviz."/>
  <arg name="camera_height_m" default="as_configured" description="The camera's height: 1.6 in the room and 1 at sea."/>
  <arg name="head_sweep_deg" default="as_configured" description="The amplitude of the humanoid's head sweep; 0 by default."/>
  <arg name="rate" default="1.0" description="The speed as a multiple of real time; 0 is as fast as the nodes can run."/>
  <arg name="drive" default="true" description="Publish the planner's velocity commands to the humanoid's base."/>
  <arg name="sitl_address" default="" description="At sea, the address on which to be the physics of ArduPilot's SITL."/>
  <arg name="autopilot" default="" description="With sitl_address, the MAVLink endpoint of SITL; starts mavlink_node."/>
  <arg name="namespace" default="sim"
       description="The namespace of all topics except /diagnostics. With /, the simulator can move a real robot."/>
  <arg name="rviz" default="false" description="Also start rviz."/>

  <set_env name="FASTRTPS_DEFAULT_PROFILES_FILE"
           value="$(env FASTRTPS_DEFAULT_PROFILES_FILE '$(find-pkg-share sightline)/config/fastdds.xml')"/>

  <group>
    <!-- The simulated time and frames must not reach a real robot, nor the robot's reach the simulation. -->
    <set_remap from="/clock" to="clock"/>
    <set_remap from="/tf" to="tf"/>
    <set_remap from="/tf_static" to="tf_static"/>

    <include if="$(eval '\'$(var world)\' == \'room\'')" file="$(find-pkg-share sightline)/launch/humanoid.launch.xml">
      <arg name="use_sim_time" value="true"/>
      <arg name="lockstep" value="true"/>
    </include>

    <group if="$(eval '\'$(var world)\' == \'sea\'')" scoped="false">
      <!-- horizon_node has no default height, so both nodes are given that of sim_node. -->
      <let if="$(eval '\'$(var camera_height_m)\' == \'as_configured\'')" name="camera_height_m" value="1.0"/>
      <include file="$(find-pkg-share sightline)/launch/usv.launch.xml">
        <arg name="complexity" value="false"/>
        <arg name="use_sim_time" value="true"/>
        <arg name="lockstep" value="true"/>
      </include>
    </group>

    <node pkg="sightline" exec="sim_node" name="sim_node" namespace="$(var namespace)" output="screen">
      <param name="world" value="$(var world)"/>
      <param name="camera_height_m" value="$(var camera_height_m)"/>
      <param name="seed" value="$(var seed)"/>
      <param name="send_goal" value="$(var send_goal)"/>
      <param name="head_sweep_deg" value="$(var head_sweep_deg)"/>
      <param name="sitl_address" value="$(var sitl_address)" type="str"/>
      <param name="rate" value="$(var rate)"/>
    </node>
  </group>
</launch>
