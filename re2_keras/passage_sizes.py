"""The fixed sizes of a model with a `window`, which its layers, its folder and the engine share."""

# The most tokens that the pretrained rerankers read of a passage, and any such model of a query.
PASSAGE_LENGTH, QUERY_LENGTH = 32_768, 256
# The tokens between two windows' starts.
STRIDE = 8
# The widths of a query token's counts, and of the small networks that weigh them.
COUNTS, COUNT_UNITS, MEANING_UNITS = 12, 16, 8
