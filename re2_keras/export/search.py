"""An index's search as TensorFlow ops, so that a SavedModel can hold the entries and answer alone.

The steps are those of `search/scoring.py`, whose equations and settings are used here. Every entry
is compared with the query, however many there are. `Searcher.is_plain` tells which queries need
a step that only the engine has.
"""

import json
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from re2_keras.data.pair import as_utf8
from re2_keras.inference.network import Network
from re2_keras.search.comparer import Comparer
from re2_keras.search.entries import Entries
from re2_keras.search.stored_index import StoredIndex
from re2_keras.search.words import spellings
from re2_keras.text.rules import bytes_read
from re2_keras.text.tokenizer import Tokenizer

_QUERIES_AT_ONCE = 8
# Three code points of 21 bits fit in an int64, so a trigram needs no table of strings.
_PLACE_VALUES = (2**42, 2**21, 1)


class _Tables(NamedTuple):
    """`Entries` as tensors. The texts have an empty one at the end, which pads the hits.

    Attributes:
        spellings: The code points of every token in turn, cut by `spelling_starts`. Decoding a
            string instead would need ICU, whose data TF Serving lacks.
        keys: The trigrams as rising numbers, then one above any. `key_columns` has their columns.
        postings: The entries that have column `i` are from `posting_starts[i]` to the next start.
    """

    ids: tf.Tensor
    texts: tf.Tensor
    labels: tf.Tensor
    fields: tf.Tensor
    unread: tf.Tensor
    groups: tf.Tensor
    vectors: tf.Tensor
    spelling_starts: tf.Tensor
    spellings: tf.Tensor
    keys: tf.Tensor
    key_columns: tf.Tensor
    idf: tf.Tensor
    scales: tf.Tensor
    starts: tf.Tensor
    columns: tf.Tensor
    posting_starts: tf.Tensor
    postings: tf.Tensor


class SearchGraph:
    """`answer` takes two lists of texts, and returns the model's outputs for those pairs."""

    def __init__(
        self,
        index: StoredIndex,
        tokenizer: Tokenizer,
        network: Network,
        answer: Callable[[tf.Tensor, tf.Tensor], dict[str, tf.Tensor]],
    ) -> None:
        self._searcher, self._threshold = index.exportable(), index.threshold
        self._tokenizer, self._network, self._answer = tokenizer, network, answer
        self._count = len(index.searcher.entries)
        # Variables, since a graph with its constants cannot exceed 2 GB.
        with tf.device("CPU"):
            arrays = _tables(index.searcher.entries, index.searcher.comparer, tokenizer)
            self._variables = [tf.Variable(array, trainable=False) for array in arrays]

    def outputs(
        self, queries: tf.Tensor, top_k: tf.Tensor, width: tf.Tensor | int
    ) -> dict[str, tf.Tensor]:
        """What `results.search_outputs` gives. Each query has its own `top_k`."""
        # Read whole: a gather from a variable makes every other read of it a copy.
        tables = _Tables(*map(tf.convert_to_tensor, self._variables))
        top_k = tf.where(_is_blank(queries), 0, top_k)
        # Each query is copied for every entry that it is aligned with.
        queries = tf.strings.substr(queries, 0, bytes_read(self._tokenizer.max_length))
        ids = self._tokenizer(queries)
        vectors = tf.zeros([tf.size(queries), 0])
        if self._network.has_vectors:
            vectors = self._network.vectors_in_chunks(ids)
        rows, scores = tf.map_fn(
            lambda one: self._hits(tables, *one),
            (queries, ids, vectors, top_k),
            fn_output_signature=tuple(
                tf.RaggedTensorSpec([None], dtype, ragged_rank=0)
                for dtype in (tf.int32, tf.float32)
            ),
            parallel_iterations=_QUERIES_AT_ONCE,
        )
        shape = [None, width] if isinstance(width, int) else tf.stack([tf.size(queries), width])
        rows, scores = rows.to_tensor(self._count, shape=shape), scores.to_tensor(0, shape=shape)
        hits = {name: tf.gather(getattr(tables, name), rows) for name in ("ids", "texts", "labels")}
        best = tf.where(hits["labels"][:, 0] == "", hits["ids"][:, 0], hits["labels"][:, 0])
        label = tf.where(scores[:, 0] >= self._threshold, best, "")
        if self._searcher.entries.field_names:
            no_spans = tf.fill(tf.shape(rows), -1)
            hits |= {"span_starts": no_spans, "span_ends": no_spans + 0}
            hits["fields"] = tf.gather(tables.fields, rows)
        return hits | {"scores": scores, "label": label}

    def _hits(
        self,
        tables: _Tables,
        query: tf.Tensor,
        ids: tf.Tensor,
        vector: tf.Tensor,
        top_k: tf.Tensor,
    ) -> tuple[tf.Tensor, tf.Tensor]:
        scoring = self._searcher.scoring
        by_vector = tf.linalg.matvec(tables.vectors, vector)
        everyone = self._similarity(by_vector, self._cosines(tables, ids), tables.unread)
        similarities, rows = _highest(everyone, tf.maximum(top_k, scoring.shortlist))

        # Labels are numbered as they first occur, which is at their nearest entry.
        groups, label_of = tf.unique(tf.gather(tables.groups, rows))
        places = tf.math.unsorted_segment_min(tf.range(tf.size(rows)), label_of, tf.size(groups))
        support = 0.0
        if scoring.support:
            some = slice(scoring.shortlist)
            weights = self._ridge_weights(tables, rows[some], similarities[some])
            sums = tf.math.unsorted_segment_sum(weights, label_of[some], tf.size(groups))
            support = tf.clip_by_value(sums, 0, 1)
        priors = scoring.prior(tf.gather(similarities, places), support)
        priors, judged = _highest(priors, tf.maximum(top_k, scoring.judged))
        places = tf.gather(places, judged)

        texts = tf.gather(tables.texts, tf.gather(rows, places))
        alignments = self._answer(tf.fill(tf.shape(texts), query), texts)["score"]
        alignments = tf.where(
            tf.gather(tables.unread, tf.gather(rows, places)) > 0,
            tf.gather(similarities, places),
            self._searcher.comparer.from_0_to_1(alignments),
        )
        scores = scoring.label_score(priors, alignments)
        label, entry = tf.unstack(tf.where(judged[:, None] == label_of), 2, axis=1)
        scores -= tf.gather(similarities, places)
        scores, order = _highest(tf.gather(scores, label) + tf.gather(similarities, entry), top_k)
        return tf.gather(rows, tf.gather(entry, order)), tf.clip_by_value(scores, 0, 1)

    def _similarity(
        self, by_vector: tf.Tensor, by_words: tf.Tensor, unread: tf.Tensor
    ) -> tf.Tensor:
        mixed = self._searcher.shortlist.similarity(by_vector, by_words)
        return tf.where(unread > 0, by_words, mixed)

    def _cosines(self, tables: _Tables, ids: tf.Tensor) -> tf.Tensor:
        """`Words.query`, then `Words.cosines`."""
        _, codes = _slices(tables.spellings, tables.spelling_starts, ids)
        codes = tf.pad(codes, [[0, 1]], constant_values=ord(" "))
        trigrams = tf.stack([codes[:-2], codes[1:-1], codes[2:]], axis=1)
        keys = tf.unique(tf.reduce_sum(trigrams * _PLACE_VALUES, axis=1)).y
        places = tf.searchsorted(tables.keys, keys)
        columns = tf.gather(tables.key_columns, places[tf.gather(tables.keys, places) == keys])
        squares = tf.gather(tables.idf, columns) ** 2
        unseen = tf.cast(tf.size(keys) - tf.size(columns), tf.float32)
        scale = self._searcher.entries.words.query_scale(tf.reduce_sum(squares), unseen)
        owners, rows = _slices(tables.postings, tables.posting_starts, columns)
        sums = tf.math.unsorted_segment_sum(tf.gather(squares, owners), rows, self._count)
        return scale * sums * tables.scales

    def _ridge_weights(
        self, tables: _Tables, rows: tf.Tensor, similarities: tf.Tensor
    ) -> tf.Tensor:
        owners, columns = _slices(tables.columns, tables.starts, rows)
        used, places = tf.unique(columns)
        cells, shape = tf.stack([owners, places], axis=1), [tf.size(rows), tf.size(used)]
        words = tf.scatter_nd(cells, tf.gather(tables.idf, columns), shape)
        words *= tf.gather(tables.scales, rows)[:, None]
        vectors, unread = tf.gather(tables.vectors, rows), tf.gather(tables.unread, rows)
        gram = self._similarity(
            tf.matmul(vectors, vectors, transpose_b=True),
            tf.matmul(words, words, transpose_b=True),
            unread[:, None] + unread,
        )
        gram += self._searcher.scoring.ridge * tf.eye(tf.size(rows))
        return tf.linalg.solve(gram, similarities[:, None])[:, 0]


def _tables(entries: Entries, comparer: Comparer, tokenizer: Tokenizer) -> _Tables:
    def strings(texts: Iterable[str | None]) -> np.ndarray:
        return np.array([*(as_utf8(text or "") for text in texts), b""], object)

    words, spelled = entries.words, spellings(tokenizer.vocabulary)
    codes = np.array([list(map(ord, trigram)) for trigram in words.terms], np.int64)
    keys = codes.reshape(-1, 3) @ _PLACE_VALUES
    owners = np.arange(len(entries), dtype=np.int32).repeat(np.diff(words.starts))
    counts = np.bincount(words.columns, minlength=len(keys))
    return _Tables(
        ids=strings(entries.ids),
        texts=strings(entries.texts),
        labels=strings(entries.labels),
        fields=strings(map(json.dumps, entries.fields)),
        unread=np.array([not comparer.reads(text) for text in entries.texts], np.float32),
        groups=entries.groups,
        vectors=entries.vectors,
        spelling_starts=np.cumsum([0, *map(len, spelled)]),
        spellings=np.fromiter(map(ord, "".join(spelled)), np.int64),
        keys=np.append(np.sort(keys), np.iinfo(np.int64).max),
        key_columns=np.argsort(keys),
        idf=words.idf,
        scales=words.scales,
        starts=words.starts,
        columns=words.columns,
        posting_starts=np.append(0, counts.cumsum()),
        postings=owners[np.argsort(words.columns, kind="stable")],
    )


def _slices(values: tf.Tensor, starts: tf.Tensor, which: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Some rows of a sparse matrix: each value's place in `which`, and the values."""
    spans = tf.ragged.range(tf.gather(starts, which), tf.gather(starts, which + 1))
    return tf.cast(spans.value_rowids(), tf.int32), tf.gather(values, spans.values)


def _highest(values: tf.Tensor, count: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Values and places. Of equals, the earlier comes first."""
    return tf.math.top_k(values, tf.minimum(count, tf.size(values)))


def _is_blank(texts: tf.Tensor) -> tf.Tensor:
    """By Python's idea of white space, which is wider than that of `tf.strings.strip`."""
    spaces = "".join(filter(str.isspace, map(chr, range(sys.maxunicode + 1))))
    return tf.strings.regex_full_match(texts, f"[{spaces}]*")
