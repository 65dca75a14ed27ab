"""Stops the run if new data is unlike the served model's, and settles what the gate judges."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import tensorflow as tf
from pydantic import TypeAdapter
from tensorflow_metadata.proto.v0.anomalies_pb2 import Anomalies
from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Settings
from re2_keras.data.pair import DEV, GATE, TRAIN, ReadOptions
from re2_keras.model_folder.manifest import load_task
from re2_keras.text.tokenizer import Tokenizer
from re2_keras.utils.console import say
from re2_pipeline.components.base import TEXT, Artifacts, Properties, Records, matcher_uri
from re2_pipeline.components.resolver import Served
from re2_pipeline.components.unseen import write_unseen
from re2_pipeline.data.faq import Faq, index_of
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.gate import anomalies
from re2_pipeline.gate.anomalies import Anomaly, DataRefusedError, Share, Shares, pooled
from re2_pipeline.gate.search import entry_changes
from re2_pipeline.root.folder import Root
from re2_pipeline.root.history import History, hashes_of, unknown_history
from re2_pipeline.root.recovery import recover_history
from re2_pipeline.root.releases import Origin, Provenance
from re2_pipeline.settings import Gate, PipelineSettings
from re2_pipeline.storage import fetched, read_record, write_record


class Findings(Settings):
    provenance: Provenance
    allowed: list[Anomaly]
    notes: list[str]


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        examples, model = input_dict["examples"], input_dict["model"][0].uri
        data = read_record(examples[0].uri, DataSummary)
        if data.classes:
            _warn_of_labels_that_train_lacks(input_dict["anomalies"][0].uri)
        root = Root(properties["root"])
        # First, since the user's answer to a refusal may be to delete a span.
        options = TypeAdapter(ReadOptions).validate_json(properties["options"])
        recover_history(root, data, options, lambda uri: Records([f"{uri}/Split-{TRAIN}/*"]))
        found = list(_anomalies(input_dict, data))
        allowed = Gate.model_validate_json(properties["gate"]).allow
        if refused := [anomaly for anomaly in found if anomaly.kind not in allowed]:
            raise DataRefusedError(refused)
        notes = _settle_the_gate(History(root), input_dict, output_dict, data)
        trained_on = _shares_by_span(Records.of(examples, TRAIN), model, data)
        # These too, since a vocabulary knows the pairs that it was learned from too well.
        held_out = _shares_by_span(Records.of(examples, DEV, GATE), model, data)
        shares = anomalies.highest(
            pooled(trained_on.values()), trained_on[data.spans[-1]], pooled(held_out.values())
        )
        provenance = Provenance(origin=read_record(model, Origin), data=data, shares=shares)
        findings = Findings(provenance=provenance, allowed=found, notes=notes)
        write_record(output_dict["findings"][0].uri, findings)


def _settle_the_gate(
    history: History, inputs: Artifacts, outputs: Artifacts, data: DataSummary
) -> list[str]:
    """Leaves out what a model has seen, and notes for the Pusher what the new one will see."""
    origin = read_record(inputs["model"][0].uri, Origin)
    served = read_record(inputs["served"][0].uri, Served).release
    own = hashes_of(Records.of(inputs["examples"], TRAIN), are_mined=bool(data.mining))
    seen = history.seen_by(origin.parent, served.digest if served else None, besides=[own])
    if GATE in data.carved and not seen.is_known:
        is_served = served and not history.seen_by(served.digest).is_known
        raise unknown_history("the served model" if is_served else "the model to start from")
    write_record(outputs["findings"][0].uri, history.addition(origin.parent, own))
    return write_unseen(inputs["examples"], data, seen, outputs["unseen"])


def _anomalies(inputs: Artifacts, data: DataSummary) -> Iterator[Anomaly]:
    records, served = Records.of(inputs["examples"], TRAIN, DEV, GATE), inputs["served"][0].uri
    state = read_record(served, Served)
    release = state.release
    if release is not None:
        with fetched(matcher_uri(served)) as folder:
            labels, index = anomalies.Labels.of(load_task(folder)), index_of(folder)
        yield from anomalies.label_changes(data, labels)
        yield from entry_changes(Faq.in_artifact(inputs["examples"][0].uri), index)
    if release and release.provenance:
        shares = _shares_by_span(records, served, data)
        yield from anomalies.against_served(
            data, shares, release.provenance.data, release.provenance.shares
        )
        withdrawn = {one.version: one.provenance.data for one in state.withdrawn if one.provenance}
        yield from anomalies.rolled_back_files(data, release.provenance.data, withdrawn)
    elif len(data.spans) > 1:
        shares = _shares_by_span(records, inputs["model"][0].uri, data)
        yield from anomalies.against_earlier_spans(data, shares)


def _shares_by_span(records: Records, model: str, data: DataSummary) -> dict[str, Shares]:
    with fetched(matcher_uri(model)) as folder:
        tokenizer = Tokenizer.from_preset(folder)
    unknown_id = tokenizer.unknown_id
    totals: dict[str, np.ndarray] = {file.span: np.zeros(4, int) for file in data.files}
    for batch in records.batches(dict.fromkeys(("text_a", "text_b", "span"), TEXT)):
        spans, span_of_row = tf.unique(batch["span"])
        for side in ("text_a", "text_b"):
            ids = tokenizer.ragged(batch[side])
            tokens = ids.row_lengths().numpy()
            unknown = tf.reduce_sum(tf.cast(ids == unknown_id, tf.int64), axis=1).numpy()
            rows = np.stack([tokens == 0, np.ones_like(tokens), unknown, tokens], axis=1)
            sums = tf.math.unsorted_segment_sum(rows, span_of_row, len(spans)).numpy()
            for span, counts in zip(spans.numpy(), sums, strict=True):
                totals[span.decode()] += counts
    shares: dict[str, Shares] = {}
    for span, counts in totals.items():
        files = [file for file in data.files if file.span == span]
        skipped = sum(file.skipped for file in files)
        shares[span] = {
            "empty-texts": Share(*counts[:2].tolist()),
            "unknown-tokens": Share(*counts[2:].tolist()),
            "skipped-rows": Share(skipped, skipped + sum(file.pairs for file in files)),
        }
    return shares


def _warn_of_labels_that_train_lacks(uri: str) -> None:
    with fetched(uri) as folder:
        for file in sorted(folder.glob("Split-*/*.pb")):
            found = Anomalies.FromString(file.read_bytes()).anomaly_info
            # Of TFDV's anomalies only this one, as it takes few texts for categories too.
            if "label" in found:
                say(f"Warning, {file.parent.name}: {found['label'].description}")


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {
        name: ExecutionParameter(type=str) for name in ("gate", "options", "root")
    }
    INPUTS: ClassVar = {
        "examples": ChannelParameter(type=standard_artifacts.Examples),
        "anomalies": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
        "model": ChannelParameter(type=standard_artifacts.Model),
        "served": ChannelParameter(type=standard_artifacts.Model),
    }
    OUTPUTS: ClassVar = {
        "findings": ChannelParameter(type=standard_artifacts.ExampleAnomalies),
        "unseen": ChannelParameter(type=standard_artifacts.Examples),
    }


class DataGate(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)

    def __init__(self, settings: PipelineSettings, root: Root, **inputs: Channel) -> None:
        spec = Spec(
            **inputs,
            gate=settings.gate.model_dump_json(include={"allow"}),
            options=TypeAdapter(ReadOptions).dump_json(settings.data.options).decode(),
            root=str(root.path),
            findings=Channel(type=standard_artifacts.ExampleAnomalies),
            unseen=Channel(type=standard_artifacts.Examples),
        )
        super().__init__(spec=spec)
