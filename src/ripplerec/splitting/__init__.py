"""Every way to hold events out."""
