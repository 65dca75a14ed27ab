"""What a table's columns are called and what they hold, before any has a role."""
