"""What came of the served lists: attribution, and the statistics of A/B experiments."""
