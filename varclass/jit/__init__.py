"""Compiled loops: how they are built and cached, and the vector instructions that they use."""
