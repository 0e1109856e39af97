# The stamp is the image's. The frame is that of the odometry or, without odometry, the level frame under the camera.
std_msgs/Header header
Track[] tracks
