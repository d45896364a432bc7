"""A virtual zoom microscope over loose parts, with exact labels."""
