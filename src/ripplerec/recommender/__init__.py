"""What every model gets: ids, filters, fallbacks, variety and reasons."""
