"""LightGCN: its settings, its network and its training."""
