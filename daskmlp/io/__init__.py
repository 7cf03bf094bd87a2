"""Files to lazy tables, and results to files."""
