"""A virus's lineages and haplotypes, and how they are built from trees, barcodes and genomes."""
