"""The lineage model: variant tokens, the haplotype readout, and calls."""
