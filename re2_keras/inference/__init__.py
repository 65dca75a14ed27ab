"""A trained model, its folder, and the answers that it gives in this process."""
