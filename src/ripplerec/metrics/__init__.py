"""How good a set of lists is."""
