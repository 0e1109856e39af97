# A confirmed object on the water. Every number that is unknown is NaN.

# The id of its box in Obstacles.
uint32 id
# boat, buoy, person, shore or other.
string class_name
# Of a buoy: red, green, yellow, white, black, orange or blue. Otherwise empty.
string color
# The time since the camera last observed it. It is 0 while the object is in the image.
float64 unobserved_s

# The width across the line of sight, and the height above the water.
float64 width_m
float64 height_m
# The middle of its near side, in metres.
geometry_msgs/Point position
# Over x and y, row by row.
float64[4] position_covariance
# In metres a second. Without odometry, it is relative to the camera.
geometry_msgs/Vector3 velocity
float64[4] velocity_covariance

# The distance from the camera at the closest point of approach, and the time until then, which is negative afterwards.
float64 cpa_m
float64 tcpa_s
