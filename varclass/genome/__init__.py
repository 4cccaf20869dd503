"""Genomes as changes against a reference."""
