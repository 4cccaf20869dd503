"""The parts of self_sizing.py."""
