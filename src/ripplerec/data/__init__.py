"""What a `Dataset` is in memory: ids, events, attributes and the graph."""
