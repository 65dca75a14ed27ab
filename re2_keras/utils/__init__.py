"""Files, messages and imports."""
