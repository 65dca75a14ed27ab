"""Where training starts from, and the Trainer's work. Needs no TFX."""
