"""One file a model: frozen settings, and a `fit` that returns a scorer."""
