"""Models with the dense readout: text, and plain k-mers."""
