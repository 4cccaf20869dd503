"""Defaults that the command line and the Python API share."""

MIN_CONFIDENCE = 0.65
MAX_AMBIGUITY = 0.3  # as pangolin's
MIN_DEPTH = 10
