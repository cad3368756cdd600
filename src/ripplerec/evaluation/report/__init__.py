"""The report of `evaluate`, and the tables of metrics that it shares with `reproduce`."""
