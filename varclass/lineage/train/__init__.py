"""Training and calibrating a lineage model."""
