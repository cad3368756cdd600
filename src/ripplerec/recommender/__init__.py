"""What every model gets: ids, filters, fallbacks, variety, reasons and updates."""
