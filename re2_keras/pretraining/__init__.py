"""The recipe that makes the pretrained models: `python -m re2_keras.pretraining`."""
