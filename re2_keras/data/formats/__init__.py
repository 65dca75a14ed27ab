"""From bytes to rows of cells, a module for each format."""
