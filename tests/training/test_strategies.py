import functools
import socket
from pathlib import Path

import numpy as np
import pytest

from re2_keras import Matcher
from re2_keras.errors import UsageError
from re2_keras.training import fit
from re2_keras.training.batches import Examples
from re2_keras.training.distribution import Distribution
from re2_keras.training.step import TrainingStep
from re2_serving.server.saved_model import SavedModelServable
from tests import strategy_cases
from tests.cluster import loopback_cluster, started
from tests.forks import forked_python
from tests.toy import TINY, ranking_rows, untrained

PROJECT = Path(__file__).parents[2]

alone = functools.cache(strategy_cases.train)

# Ranking has a loss of classes within its own, and its lists lie across the replicas.
each_task = pytest.mark.parametrize(
    "task",
    [
        pytest.param(task, marks=() if task == "ranking" else pytest.mark.acceptance)
        for task in strategy_cases.CASES
    ],
)


def trained_under(strategy, task, folder, env):
    command = ["-m", "tests.strategy_cases", strategy, task, folder]
    return started(command, env, forked_python(), cwd=PROJECT)


def assert_same(matcher, expected):
    for own, other in zip(matcher.model.weights, expected.model.weights, strict=True):
        np.testing.assert_allclose(own.numpy(), other.numpy(), atol=1e-4, rtol=0, err_msg=own.path)
    assert matcher.dev_metrics == pytest.approx(expected.dev_metrics, abs=1e-3)
    for own, other in zip(matcher._trained.history, expected._trained.history, strict=True):
        assert own.model_dump() == pytest.approx(other.model_dump(), abs=1e-4)


def assert_exported_alike(folder, matcher):
    rows = ranking_rows(1, seed=5)
    servable = SavedModelServable(1, folder, 1)
    text_a, text_b, _ = np.array(rows, object).T
    outputs = servable.run(
        servable.signature("serving_default"), {"text_a": text_a, "text_b": text_b}
    )
    expected = [match.score for match in matcher.predict(rows)]
    np.testing.assert_allclose(outputs["score"], expected, atol=1e-3)


@pytest.mark.slow
@each_task
def test_mirrored_devices_give_one_devices_model(task, tmp_path):
    with trained_under("mirrored", task, tmp_path, {"RE2_CPU_DEVICES": "2"}) as process:
        assert process.wait(600) == 0
    for model in ("model", "xla"):
        assert_same(Matcher.load(tmp_path / model), alone(task))


@pytest.mark.slow
@each_task
def test_two_workers_give_one_devices_model(task, tmp_path):
    first, second = loopback_cluster()
    with (
        trained_under("multi-worker", task, tmp_path / "chief", first) as chief,
        trained_under("auto", task, tmp_path / "other", second) as other,
    ):
        assert (chief.wait(600), other.wait(600)) == (0, 0)
    for worker in ("chief", "other"):
        assert_same(Matcher.load(tmp_path / worker / "model"), alone(task))
    assert_exported_alike(tmp_path / "chief" / "export" / "1", alone(task))
    assert (tmp_path / "chief" / "logs").exists()
    assert not (tmp_path / "other" / "logs").exists()


@pytest.mark.slow
def test_the_tpus_step_learns_under_xla_in_static_shapes(monkeypatch):
    steps = []

    def watched(*arguments, **options):
        steps.append(TrainingStep(*arguments, **options))
        return steps[-1]

    monkeypatch.setattr(fit, "TrainingStep", watched)
    rows = [*ranking_rows(120), ("card " * 20, "about your card", 1)]
    config = TINY | {"task": "ranking", "model": TINY["model"] | {"dropout": 0.05}}
    trained, pairs = untrained(rows, config)
    # With no TPU strategy to compile it, the same step is compiled for the CPU.
    context = fit.RunContext(Distribution(on_tpu=True))
    fit.fit(trained, [Examples.from_pairs(pairs, trained.tokenizer)], [], context)
    assert Matcher(trained).evaluate(ranking_rows(30, seed=1))["mrr"] > 0.9

    traces = steps[0].function._list_all_concrete_functions()
    shapes = {tuple(trace.structured_input_signature[0][0].ids_a.shape) for trace in traces}
    assert shapes == {(16, 16), (16, 32)}
    for trace in traces:
        assert trace.function_def.attr["_XlaMustCompile"].b
        tensors = [tensor for op in trace.graph.get_operations() for tensor in op.outputs]
        assert all(tensor.shape.is_fully_defined() for tensor in trace.inputs + trace.outputs)
        dtypes = {tensor.dtype.name for tensor in tensors}
        assert "bfloat16" in dtypes
        assert "string" not in dtypes
        products = [op for op in trace.graph.get_operations() if "MatMul" in op.type]
        assert all(op.outputs[0].shape.is_fully_defined() for op in products)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "mirrored"}, "found no GPU"),
        ({"strategy": "multi-worker"}, "needs TF_CONFIG"),
        ({"strategy": "tpu"}, "^--strategy tpu needs --tpu ADDRESS"),
        ({"tpu": "local"}, "^--tpu needs --strategy tpu"),
        ({"strategy": "tpu", "tpu": "local"}, "no TPU at 'local'"),
        ({"strategy": "gpu"}, "'one-device'"),
    ],
    ids=str,
)
def test_a_device_that_is_not_there_is_an_error(options, message):
    with pytest.raises(UsageError, match=message):
        strategy_cases.train("classification", **options)


def test_a_tpu_that_does_not_answer_is_an_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"grpc://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(UsageError, match="no TPU at"):
            strategy_cases.train("classification", strategy="tpu", tpu=address)
