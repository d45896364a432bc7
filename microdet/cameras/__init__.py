"""Sources of frames behind one interface: see `base`, `opening.open_camera` and `supervisor.Supervisor`."""
