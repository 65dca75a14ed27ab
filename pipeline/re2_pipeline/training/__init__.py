"""The Trainer's work, which needs no TFX."""
