"""What a table's columns hold, and which row names them, before any has a role."""
