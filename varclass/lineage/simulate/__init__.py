"""Simulated genomes and damage, for training, tests and the example."""
