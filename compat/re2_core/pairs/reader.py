from re2_keras.data.reader import PairReader

__all__ = ["PairReader"]
