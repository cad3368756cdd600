"""Finding items by their words and meaning, and ranking them for a person."""
