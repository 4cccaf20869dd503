"""From a record's text to its events against the reference."""
