"""From cells to their roles: header, texts, label and group."""
