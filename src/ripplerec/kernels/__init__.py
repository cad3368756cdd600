"""Compiled loops and the thread pool: arrays in, arrays out."""
