"""What a client says to a server and makes of the answers. Nothing here touches a socket.

Each call is a generator, which the synchronous and the asynchronous client both drive.
"""

import itertools
import json
import math
import os
import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import grpc
import numpy as np

from re2_keras.data.formats.memory import is_table
from re2_keras.data.pair import Columns, ReadOptions, Source, as_utf8, unzip_texts
from re2_keras.data.texts import candidate_texts, texts_to_score
from re2_keras.errors import ServerError, UsageError
from re2_keras.export import messages
from re2_keras.export.columns import COLUMNS_SIGNATURE, ROLES, columns_from
from re2_keras.export.messages import DT_INT32, DT_STRING
from re2_keras.results import (
    MAX_TOP_K,
    TOP_K,
    Explanation,
    Match,
    Ranked,
    Result,
    Where,
    check_one_query,
    check_top_k,
    explanation_from,
    labels_and_hits_from,
    matches_from,
    pairs_to_rank,
    ranked_from,
)
from re2_keras.text.counts import say_cut_pairs
from re2_keras.utils.console import warn
from re2_serving.client.channel import explain_failure, is_passing

MAX_PAIRS_PER_REQUEST = 128
MAX_TEXT_BYTES_PER_REQUEST = 3 * 2**20  # a gRPC server accepts 4 MiB unless told otherwise
# So that long passages stay within what a reply may hold.
_MAX_HITS_PER_REQUEST = 4000
# A text of up to this many characters is not worth asking about, and how many are asked at first.
_NEVER_CUT, _FIRST_PROBE = 32, 8

_DT_FLOAT, _DT_INT64, _DT_BOOL = 1, 9, 10
_FIELD_AND_DTYPE = {
    _DT_FLOAT: ("float_val", "<f4"),
    DT_INT32: ("int_val", "<i4"),
    DT_STRING: ("string_val", "object"),
    _DT_INT64: ("int64_val", "<i8"),
    _DT_BOOL: ("bool_val", "?"),
}

# Behind one address, the next server may have a version that this one lacks.
_SERVERS_TO_TRY = 3
_POLL_SECONDS = 0.05
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5.0
_LONGEST_TIMEOUT = 365 * 24 * 3600.0  # gRPC takes a deadline that overflows for one that has passed

_jitter = random.Random()


class Send(NamedTuple):
    """Is answered with the response, or with the `grpc.RpcError`."""

    method: str
    request: Any
    timeout: float


class Pause(NamedTuple):
    seconds: float


Answer = TypeVar("Answer")
Call = Generator[Send | Pause, Any, Answer]
# Each input's texts or numbers.
_Columns = dict[str, list[Any]]
# From a response's outputs to an answer for each row.
_Reader = Callable[[dict[str, np.ndarray]], Iterable[Any]]


@dataclass(frozen=True)
class Calls:
    address: str
    name: str
    timeout: float
    retries: int
    version: int | None
    label: str | None

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name):
            raise UsageError(f"The model's name must be a text such as 're2', not {self.name!r}.")
        if not (isinstance(self.retries, int) and self.retries >= 0):
            raise UsageError(f"`retries` must be a whole number from 0, not {self.retries!r}.")
        if not (
            self.version is None or (isinstance(self.version, int) and 0 <= self.version < 2**63)
        ):
            raise UsageError(f"The version must be a whole number from 0, not {self.version!r}.")
        if not (self.label is None or (isinstance(self.label, str) and self.label)):
            raise UsageError(f"The label must be a text such as 'stable', not {self.label!r}.")
        if self.version is not None and self.label is not None:
            raise UsageError("Name a version or a label, not both.")

    def predict(
        self, pairs: Source, options: ReadOptions, deadline: float | None
    ) -> Call[list[Match]]:
        end = _end_of(deadline)
        is_settled = options.text_a and options.text_b
        remembered = None if is_settled else (yield from self._columns_for(pairs, end))
        texts_a, texts_b = texts_to_score(pairs, options, remembered)
        columns = {"text_a": texts_a, "text_b": texts_b}
        matches = yield from self._for_each_row("serving_default", columns, matches_from, end)
        say_cut_pairs(matches)
        return matches

    def columns(self, end: float = math.inf) -> Call[Columns | None]:
        """Those of the table that the served model was trained on, if it tells them."""
        roles: _Columns = {"role": [role.encode() for role in ROLES]}
        try:
            response = yield from self._send(roles, COLUMNS_SIGNATURE, self.version, end)
        except ServerError as error:
            if error.status == "FAILED_PRECONDITION":
                return None
            raise
        return columns_from(decode_outputs(response)["columns"])

    def _columns_for(self, source: Any, end: float) -> Call[Columns | None]:
        """Plain texts and pairs cost no further request."""
        first = source[0] if isinstance(source, list | tuple) and source else source
        is_file = isinstance(source, str | os.PathLike)
        if is_file or is_table(source) or isinstance(first, Mapping):
            return (yield from self.columns(end))
        return None

    def embed(self, texts: Iterable[str], deadline: float | None) -> Call[np.ndarray]:
        listed = candidate_texts(texts, name="texts")
        # With no texts, one is sent all the same, for the width.
        columns = {"text": listed or [""]}
        end = _end_of(deadline)
        rows = yield from self._for_each_row("embed", columns, _vectors_and_cuts, end)
        vectors, are_cut = zip(*rows, strict=True)
        cut = (yield from self._count_cut(listed, end)) if None in are_cut else sum(are_cut)
        if cut:
            warn(f"Texts truncated to the model's max_length: {cut:,}.")
        return np.stack(vectors)[: len(listed)]

    def _count_cut(self, texts: list[str], end: float) -> Call[int]:
        """An export's `embed` does not tell, but reads as much as is read of a pair's second text.

        So the longest texts are scored, for as long as any of them turns out to be cut.
        """
        long = sorted((text for text in texts if len(text) > _NEVER_CUT), key=len, reverse=True)
        count, size = 0, _FIRST_PROBE
        while some := long[:size]:
            columns = {"text_a": [""] * len(some), "text_b": some}
            matches = yield from self._for_each_row("serving_default", columns, matches_from, end)
            if not (cut := sum(bool(match.truncated) for match in matches)):
                break
            count, long, size = count + cut, long[size:], 2 * size
        return count

    def rank(
        self, query: str, candidates: Iterable[str], top_k: int | None, deadline: float | None
    ) -> Call[list[Ranked]]:
        remembered = None
        if not isinstance(candidates, str | os.PathLike):  # which is an error
            remembered = yield from self._columns_for(candidates, _end_of(deadline))
        pairs = pairs_to_rank(query, candidate_texts(candidates, remembered), top_k)
        return ranked_from(pairs, (yield from self.predict(pairs, ReadOptions(), deadline)), top_k)

    def search(
        self, query: str, top_k: int, where: Where | None, deadline: float | None
    ) -> Call[Result]:
        check_one_query(query)
        return (yield from self.search_many([query], top_k, where, deadline))[0]

    def search_many(
        self, queries: Iterable[str], top_k: int, where: Where | None, deadline: float | None
    ) -> Call[list[Result]]:
        check_top_k(top_k)
        if top_k > MAX_TOP_K:
            raise UsageError(f"A server gives at most {MAX_TOP_K:,} hits. Received: top_k={top_k}")
        listed = candidate_texts(queries, name="queries")
        signature, columns = "search", _Columns(query=listed)
        if top_k != TOP_K or where:
            signature, columns["top_k"] = "search_top_k", [int(top_k)] * len(listed)
        if where:
            wanted = json.dumps(where, default=_as_json)
            signature, columns["where"] = "search_where", [wanted] * len(listed)
        end = _end_of(deadline)
        found = yield from self._for_each_row(signature, columns, labels_and_hits_from, end)
        return [Result(query, *answer) for query, answer in zip(listed, found, strict=True)]

    def explain(self, text_a: str, text_b: str, deadline: float | None) -> Call[Explanation]:
        end = _end_of(deadline)
        unzip_texts([(text_a, text_b)])
        inputs = {"text_a": [as_utf8(text_a)], "text_b": [as_utf8(text_b)]}
        response = yield from self._send(inputs, "explain", self.version, end)
        explanation = explanation_from(text_a, text_b, decode_outputs(response))
        say_cut_pairs([explanation.match])
        return explanation

    def wait_until_ready(self, timeout: float) -> Call[None]:
        end, cause = time.monotonic() + checked_seconds("timeout", timeout), None
        while (remaining := end - time.monotonic()) > 0:
            answer = yield self._readiness_probe(remaining)
            if not isinstance(answer, grpc.RpcError):
                if self.label or any(
                    s.state == messages.AVAILABLE for s in answer.model_version_status
                ):
                    return
                cause = f"No version of {self._model} has loaded. See the server's log."
            elif answer.code() == grpc.StatusCode.UNAUTHENTICATED:
                raise self._failure(answer, timeout) from answer
            # The last attempt may be cut short, and would hide what the others found.
            elif cause is None or answer.code() != grpc.StatusCode.DEADLINE_EXCEEDED:
                cause = str(self._failure(answer, timeout))
            yield Pause(_POLL_SECONDS)
        raise ServerError(f"{self.address} was not ready after {timeout:g} s. {cause or ''}")

    def _readiness_probe(self, timeout: float) -> Send:
        if self.label is None:
            spec = messages.model_spec(self.name, self.version)
            request = messages.ModelStatusRequest(model_spec=spec)
            return Send(messages.MODEL_STATUS_METHOD, request, timeout)
        # TF Serving's status ignores labels, so only an answer shows that one is there.
        request = self._request({"text_a": [b""], "text_b": [b""]}, "serving_default", None)
        return Send(messages.PREDICT_METHOD, request, timeout)

    def _for_each_row(
        self, signature: str, given: _Columns, read: _Reader, end: float
    ) -> Call[list[Any]]:
        columns = {
            name: [as_utf8(cell) if isinstance(cell, str) else cell for cell in column]
            for name, column in given.items()
        }
        give_up = end
        for attempt in itertools.count():
            answers = yield from self._from_one_version(signature, columns, read, end)
            if answers is not None:
                return answers
            # Servers load a new version each in its own time, so wait for them to agree.
            give_up, pause = min(give_up, time.monotonic() + self.timeout), _back_off(attempt)
            if time.monotonic() + pause > give_up:
                break
            yield Pause(pause)
        raise ServerError(
            f"The version of {self.name!r} at {self.address} kept changing during the call. "
            "Try again once it has settled, or send fewer pairs at a time."
        )

    def _from_one_version(
        self, signature: str, columns: _Columns, read: _Reader, end: float
    ) -> Call[list[Any] | None]:
        """Returns `None` if the version that answered first is unloaded before the end."""
        sizes = [
            sum(len(cell) for cell in row if isinstance(cell, bytes))
            for row in zip(*columns.values(), strict=True)
        ]
        answers: dict[int, Any] = {}
        version = self.version
        hits = max(columns.get("top_k", ()), default=1)
        most_rows = min(MAX_PAIRS_PER_REQUEST, _MAX_HITS_PER_REQUEST // hits)
        for rows in split_into_requests(sizes, most_rows):
            inputs = {name: [column[row] for row in rows] for name, column in columns.items()}
            for _ in range(_SERVERS_TO_TRY):
                try:
                    response = yield from self._send(inputs, signature, version, end)
                    break
                except ServerError as error:
                    if version == self.version or error.status != "NOT_FOUND":
                        raise
            else:
                return None
            if response.model_spec.HasField("version"):
                version = response.model_spec.version.value
            answers.update(self._by_row(rows, response, read))
        return [answers[row] for row in range(len(sizes))]

    def _send(self, inputs: _Columns, signature: str, version: int | None, end: float) -> Call[Any]:
        """A prediction changes nothing, so it is safe to send again if the cause may pass."""
        request, started = self._request(inputs, signature, version), time.monotonic()
        allowed = max(0, min(self.timeout, end - started))
        for attempt in itertools.count():
            remaining = started + allowed - time.monotonic()
            answer = yield Send(messages.PREDICT_METHOD, request, remaining)
            if not isinstance(answer, grpc.RpcError):
                return answer
            pause = _back_off(attempt)
            in_time = time.monotonic() + pause < started + allowed
            if not (attempt < self.retries and in_time and is_passing(answer)):
                raise self._failure(answer, allowed) from answer
            yield Pause(pause)

    def _request(self, inputs: _Columns, signature: str, version: int | None) -> Any:
        return messages.encode_request(
            inputs, name=self.name, signature=signature, version=version, label=self.label
        )

    def _by_row(self, rows: list[int], response: Any, read: _Reader) -> dict[int, Any]:
        try:
            return dict(zip(rows, read(decode_outputs(response)), strict=True))
        except (IndexError, KeyError, TypeError, ValueError) as error:
            each = "match for each pair" if read is matches_from else "result for each text"
            raise ServerError(
                f"{self.name!r} at {self.address} did not answer with one {each} "
                f"(its outputs are {sorted(output.key for output in response.outputs)}). "
                "Serve a model from `re2 export` or `re2 pipeline run`."
            ) from error

    def _failure(self, error: grpc.RpcError, timeout: float) -> ServerError:
        return explain_failure(error, address=self.address, model=self._model, timeout=timeout)

    @property
    def _model(self) -> str:
        choice = "" if self.version is None else f" of version {self.version}"
        return f"{self.name!r}{f' with the label {self.label!r}' if self.label else choice}"


def _vectors_and_cuts(outputs: dict[str, np.ndarray]) -> Iterable[tuple[np.ndarray, bool | None]]:
    vectors = outputs["vector"]
    are_cut = outputs["truncated"].tolist() if "truncated" in outputs else [None] * len(vectors)
    return zip(vectors, are_cut, strict=True)


def _as_json(value: object) -> object:
    return list(value) if isinstance(value, set | frozenset) else str(value)


def split_into_requests(
    pair_sizes: Sequence[int], most_rows: int = MAX_PAIRS_PER_REQUEST
) -> Iterator[list[int]]:
    """Yields the rows of each request, shortest first so that the server pads little."""
    rows: list[int] = []
    total = 0
    for row in sorted(range(len(pair_sizes)), key=pair_sizes.__getitem__):
        total += pair_sizes[row]
        if rows and (len(rows) == most_rows or total > MAX_TEXT_BYTES_PER_REQUEST):
            yield rows
            rows, total = [], pair_sizes[row]
        rows.append(row)
    if rows:
        yield rows


def decode_outputs(response: Any) -> dict[str, np.ndarray]:
    return {
        output.key: _decode_tensor(output.value)
        for output in response.outputs
        if output.value.dtype in _FIELD_AND_DTYPE
    }


def _decode_tensor(tensor: Any) -> np.ndarray:
    field, dtype = _FIELD_AND_DTYPE[tensor.dtype]
    if tensor.tensor_content:
        values = np.frombuffer(tensor.tensor_content, dtype)
    else:
        values = np.array(list(getattr(tensor, field)), dtype)
    return values.reshape([dimension.size for dimension in tensor.tensor_shape.dim])


def checked_seconds(name: str, seconds: float) -> float:
    if not isinstance(seconds, int | float) or math.isnan(seconds) or seconds <= 0:
        raise UsageError(f"The {name} must be a number of seconds above 0, but it is {seconds!r}.")
    return min(seconds, _LONGEST_TIMEOUT)


def _back_off(attempt: int) -> float:
    # Spread out, so that the clients of an overloaded server do not all come back at once.
    return min(_FIRST_PAUSE * 2 ** min(attempt, 10), _LONGEST_PAUSE) * _jitter.uniform(0.5, 1.5)


def _end_of(deadline: float | None) -> float:
    return (
        math.inf if deadline is None else time.monotonic() + checked_seconds("deadline", deadline)
    )
