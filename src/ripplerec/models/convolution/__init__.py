"""LightGCN in torch. Only fitting imports this package."""
