"""What each language's models are made from. The sizes and weights were chosen on dev sets."""

from dataclasses import dataclass, replace
from math import ceil
from typing import Self

_ST = "sentence-transformers/"


@dataclass(frozen=True)
class Recipe:
    """The teachers and the amounts of one language.

    Attributes:
        embeddings: The WordPiece model whose vocabulary and vectors the table starts from.
        encoders: Sentence encoders. The first teaches the vectors, and all the similarity.
        reranker: A cross-encoder.
        text_bytes: How much of the corpus the first encoder reads.
        pair_bytes: How much of that is mined for similar pairs, and read by every encoder.
        queries: How many queries get candidate passages.
        rewordings: How many everyday questions are made up, each with three variants.
        count_epochs: How often the reranker's counts go through the queries.
        trust: The window's share of the reranker's logit, in a sentence and in a long passage.
        refining_pairs: About how many contrasts are made, to refine the similarity on.
        refining_steps: How many batches are drawn from those and from ordinary pairs.
        refining_rate: Their learning rate.
        refined_share: How much of the weights' change is kept.
        near_copies: How many Chinese questions join them, each with five near copies.
        entailment: A cross-encoder for contradiction, entailment and neither, in that order.
        word_swaps: How many pairs of neighbouring words it judges.
    """

    language: str
    embeddings: str
    encoders: tuple[str, ...]
    reranker: str
    text_bytes: int
    pair_bytes: int
    queries: int
    rewordings: int
    count_epochs: int
    trust: tuple[float, float]
    refining_pairs: int
    refining_steps: int
    refining_rate: float
    refined_share: float
    near_copies: int = 0
    entailment: str | None = None
    word_swaps: int = 5000
    vector_epochs: int = 6
    similarity_epochs: int = 2
    window_epochs: int = 3

    def sliced(self, share: float) -> Self:
        """For trying a change quickly."""
        sizes = ["text_bytes", "pair_bytes", "queries", "rewordings"]
        sizes += ["refining_pairs", "refining_steps", "word_swaps"]
        changes: dict = {name: max(1, round(getattr(self, name) * share)) for name in sizes}
        return replace(self, near_copies=ceil(self.near_copies * share), **changes)


RECIPES = {
    "en": Recipe(
        language="en",
        embeddings=f"{_ST}all-MiniLM-L6-v2",
        encoders=(f"{_ST}all-MiniLM-L6-v2", f"{_ST}paraphrase-MiniLM-L6-v2"),
        reranker="cross-encoder/ms-marco-MiniLM-L6-v2",
        text_bytes=22_000_000,
        pair_bytes=5_000_000,
        queries=3_600,
        rewordings=22_000,
        count_epochs=5,
        trust=(0.95, 0.2),
        refining_pairs=150_000,
        refining_steps=1800,
        refining_rate=0.003,
        refined_share=0.55,
        entailment="cross-encoder/nli-MiniLM2-L6-H768",
    ),
    "zh": Recipe(
        language="zh",
        embeddings="google-bert/bert-base-chinese",
        encoders=(f"{_ST}paraphrase-multilingual-MiniLM-L12-v2",),
        reranker="cross-encoder/mmarco-mMiniLMv2-L12-H384-v1",
        text_bytes=5_000_000,
        pair_bytes=4_000_000,
        queries=600,
        rewordings=14_000,
        count_epochs=16,
        trust=(0.6, 0.3),
        refining_pairs=100_000,
        refining_steps=1800,
        refining_rate=0.002,
        refined_share=0.7,
        near_copies=12_000,
    ),
}
