"""Files, frames and databases, in and out."""
