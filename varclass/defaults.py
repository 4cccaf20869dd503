"""Defaults that the command line and the Python API share."""

MIN_CONFIDENCE = 0.65
