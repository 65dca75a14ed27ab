from re2_keras.audit.baseline import overlap_baseline

__all__ = ["overlap_baseline"]
