"""Lineage models: haplotypes, training, calls and flags."""
