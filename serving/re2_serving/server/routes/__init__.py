"""What the HTTP routes answer. Each speaks the dialect of the clients that call it."""
