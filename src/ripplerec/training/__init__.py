"""The one torch loop, with its samplers, losses and propagation."""
