"""The recipe that makes the pretrained models: `python -m pretraining`."""
