"""The INCRT/DDCL transformer and its training loop. It knows nothing of viruses or text."""
