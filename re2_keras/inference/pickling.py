"""Pickles a model that has layers of the user's, and so cannot travel as plain data."""

import pickle

import keras

from re2_keras.inference.trained_model import TrainedModel


def pickle_model(trained: TrainedModel) -> bytes:
    # Keras finds a user's layer only if it was registered; pickle finds it by its module.
    classes = {type(layer) for layer in trained.model._flatten_layers()}
    return pickle.dumps((classes, pickle.dumps(trained)))


def unpickle_model(pickled: bytes) -> TrainedModel:
    classes, trained = pickle.loads(pickled)
    with keras.saving.custom_object_scope({kind.__name__: kind for kind in classes}):
        return pickle.loads(trained)
