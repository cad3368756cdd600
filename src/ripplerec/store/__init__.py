"""Saved models: immutable generations and the event log."""
