"""The store in PostgreSQL, which replicas on several machines share."""
