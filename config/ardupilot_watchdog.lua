-- Stops an autonomous ArduPilot boat when obstacle data ceases, because mavlink_node, its computer or its cable has
-- failed. Copy this file to APM/scripts on the autopilot's SD card. It never acts in a manual mode.

local CHECK_INTERVAL_MS = 100
-- ArduPilot reports missing data after 0.5 s. A further 0.5 s lets a few lost messages pass.
local MAX_FAILED_CHECK_COUNT = 5
local PROXIMITY_STATUS_GOOD = 2
local SEVERITY_CRITICAL = 2
local MODE_HOLD = 4
-- FOLLOW, DOCK, CIRCLE, AUTO, RTL, SMART_RTL and GUIDED.
local IS_AUTONOMOUS = { [6] = true, [8] = true, [9] = true, [10] = true, [11] = true, [12] = true, [15] = true }

local failed_check_count = 0

local function check_obstacle_data()
  -- Without a configured sensor, as with PRX1_TYPE 0, the operator has chosen to drive without Sightline.
  local has_failed = proximity:num_sensors() > 0 and proximity:get_status() ~= PROXIMITY_STATUS_GOOD
  failed_check_count = has_failed and failed_check_count + 1 or 0
  if failed_check_count > MAX_FAILED_CHECK_COUNT and arming:is_armed() and IS_AUTONOMOUS[vehicle:get_mode()] then
    vehicle:set_mode(MODE_HOLD)
    gcs:send_text(SEVERITY_CRITICAL, "Sightline: no obstacle data, set HOLD")
  end
  return check_obstacle_data, CHECK_INTERVAL_MS
end

return check_obstacle_data()
