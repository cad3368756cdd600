"""Comparison, tuning, reproduction and the report."""
