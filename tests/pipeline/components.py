"""Runs single components of the real pipeline in this process, with no launcher or metadata."""

import tempfile
from pathlib import Path
from unittest import mock

import tensorflow as tf

from re2_keras.config import Devices
from re2_keras.data.pair import DEV, TRAIN
from re2_keras.text.tokenizer import Tokenizer
from re2_keras.training.distribution import Distribution
from re2_pipeline.components.base import Records, export_uri, matcher_uri
from re2_pipeline.definition import create_pipeline
from re2_pipeline.training.job import Job


def write_records(folder, pairs, tokenizer, shards=1):
    """As Transform does."""
    folder.mkdir()
    ids = [tokenizer.ragged([pair[side] for pair in pairs]).to_list() for side in (0, 1)]
    for shard in range(shards):
        with tf.io.TFRecordWriter(str(folder / f"{shard}.gz"), "GZIP") as writer:
            for row in range(shard, len(pairs), shards):
                example = tf.train.Example()
                features = example.features.feature
                for name, value in pairs[row]._asdict().items():
                    features[name].bytes_list.value.append((value or "").encode())
                for side, name in enumerate(("ids_a", "ids_b")):
                    features[f"{name}$ragged_values"].int64_list.value.extend(ids[side][row])
                writer.write(example.SerializeToString())
    return [f"{folder}/*"]


class Components:
    """The output of a component that was not run is an empty folder."""

    def __init__(self, settings, root):
        self._pipeline = create_pipeline(settings, root)
        self._nodes = {node.id: node for node in self._pipeline.components}
        self._folder, self._artifacts = Path(tempfile.mkdtemp(dir=root.path.parent)), {}

    @mock.patch("sys.argv", ["re2"])  # TFX would take pytest's options for its own
    def run(self, *names):
        """Returns the last one's outputs, as URIs by name."""
        for name in names:
            node = self._nodes[name]
            inputs, outputs = (
                {key: [self._artifact(channel)] for key, channel in channels.items()}
                for channels in (node.inputs, node.outputs)
            )
            executor = node.executor_spec.executor_class
            context = executor.Context(self._pipeline.beam_pipeline_args, str(self._folder), name)
            executor(context).Do(inputs, outputs, node.exec_properties)
        return {key: artifact.uri for key, [artifact] in outputs.items()}

    def train(self):
        """The Trainer's job, without the many seconds that Transform and its schema take."""
        untrained = matcher_uri(self._output("Prepare", "model").uri)
        examples, tokenizer = (
            [self._output("ExampleGen", "examples")],
            Tokenizer.from_preset(untrained),
        )
        train, dev = (
            write_records(self._folder / split, list(Records.of(examples, split)), tokenizer)
            for split in (TRAIN, DEV)
        )
        Job(
            devices=Devices(),
            untrained=untrained,
            train_files=train,
            dev_files=dev,
            checkpoints=str(self._folder / "checkpoints"),
            tensorboard=self._output("Trainer", "model_run").uri,
            matcher=matcher_uri(self.model),
            export=export_uri(self.model),
        ).run(Distribution())

    def judge_all_of_the_gate(self):
        """In place of DataGate, which needs Prepare."""
        self._artifacts["DataGate", "unseen"] = self._output("ExampleGen", "examples")

    @property
    def model(self):
        return self._output("Trainer", "model").uri

    def _output(self, name, key):
        return self._artifact(self._nodes[name].outputs[key])

    def _artifact(self, channel):
        place = channel.producer_component_id, channel.output_key
        if place not in self._artifacts:
            (folder := self._folder.joinpath(*place)).mkdir(parents=True)
            artifact = self._artifacts[place] = channel.type()
            artifact.uri = str(folder)
        return self._artifacts[place]
