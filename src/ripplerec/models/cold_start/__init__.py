"""Scores for items that have no likes, from their attributes and graph links."""
