"""From a frame to a result: detect, measure, calibrate."""
