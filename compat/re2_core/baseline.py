from re2_keras.audit.word_overlap import word_overlap_score

__all__ = ["word_overlap_score"]
