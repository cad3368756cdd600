"""The HTTP API and the explorer. `app.create_app` builds them, and `running.run` serves them."""
