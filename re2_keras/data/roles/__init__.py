"""From a table to its layout, and to the role of each column."""
