"""The training loop that the torch models share, with its samplers, losses and propagation."""
