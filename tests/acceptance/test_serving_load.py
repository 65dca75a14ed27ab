"""`re2 serve` in its own process, with a model of the default size, under load."""

import asyncio
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from benchmarks.load import served
from re2_keras import Matcher
from re2_keras.errors import ServerError
from re2_serving import AsyncClient, Client
from tests.conftest import PROJECT
from tests.programs import install_program
from tests.toy import HARD_PAIRS, toy_rows

pytestmark = pytest.mark.acceptance

PAIRS = [row[:2] for row in toy_rows(4)]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Two models that answer differently, each in `model` and exported to `export/1`."""
    folders = []
    for seed in (0, 1):
        folder = tmp_path_factory.mktemp("model")
        matcher = Matcher.train(toy_rows(200), preset="base", epochs=1, seed=seed, verbose=False)
        matcher.save(folder / "model")
        matcher.export(folder / "export" / "1")
        folders.append(folder)
    return folders


def scores_of(folder, pairs):
    return pytest.approx([m.score for m in Matcher.load(folder / "model").predict(pairs)], abs=1e-5)


def test_swaps_and_broken_versions_fail_no_request_and_leave_no_memory(models, tmp_path):
    base, expected = tmp_path / "re2", [scores_of(folder, PAIRS) for folder in models]
    answers, running = [], True

    def add(version, model, damage=lambda export: None):
        draft = shutil.copytree(models[model] / "export" / "1", tmp_path / "draft")
        damage(draft)
        draft.rename(base / str(version))

    def cut_short(export):
        with next(export.glob("variables/*.data*")).open("r+b") as file:
            file.truncate(2**20)

    def corrupt(export):
        with next(export.glob("variables/*.data*")).open("r+b") as file:
            file.seek(2**20)
            file.write(b"corrupt" * 1000)

    async def keep_asking(address):
        async with AsyncClient(address, retries=0) as client:
            while running:
                answers.append(expected.index([m.score for m in await client.predict(PAIRS)]))

    async def settled_megabytes(server):
        await asyncio.sleep(6)
        return psutil.Process(server.pid).memory_info().rss / 2**20

    async def change_versions(server):
        nonlocal running
        levels = [await settled_megabytes(server)]
        for version, model, damage, said in [
            (2, 1, (), "Serving re2 version 2"),
            (3, 0, (cut_short,), "Skipping"),
            (4, 0, (corrupt,), "Skipping"),
            (5, 0, (), "Serving re2 version 5"),
            (6, 1, (), "Serving re2 version 6"),
        ]:
            await asyncio.to_thread(add, version, model, *damage)
            assert (await asyncio.to_thread(server.stderr.readline)).startswith(said)
            levels.append(await settled_megabytes(server))
            assert set(answers[-200:]) == {1 if damage else model}
        running = False
        return levels

    async def run(server, address):
        clients = (keep_asking(address) for _ in range(64))
        return (await asyncio.gather(change_versions(server), *clients))[0]

    base.mkdir()
    add(1, 0)
    with served(base) as (server, (address,)):
        levels = asyncio.run(run(server, address))
    print(f"{len(answers):,} requests; MB after each change: {[round(level) for level in levels]}")
    assert levels[-1] <= 1.1 * levels[0]


def test_overload_is_refused_quickly(models):
    async def timed(client):
        started = time.monotonic()
        try:
            await client.predict(toy_rows(128))
        except ServerError as error:
            return str(error), time.monotonic() - started
        return None

    async def flood(address):
        async with AsyncClient(address, retries=0) as client:
            await client.wait_until_ready()
            return await asyncio.gather(*(timed(client) for _ in range(300)))

    with served(models[0] / "export", "--queue", "16") as (_, (address,)):
        refusals = list(filter(None, asyncio.run(flood(address))))
        with Client(address) as client:
            assert [match.score for match in client.predict(PAIRS)] == scores_of(models[0], PAIRS)
    print(f"{len(refusals)} of 300 refused, within {max(taken for _, taken in refusals):.2f} s")
    assert 100 < len(refusals) <= 300 - 16
    assert all("overloaded" in message and taken < 2 for message, taken in refusals)


def test_the_contract_holds_within_two_seconds_and_for_stock_programs(models, tmp_path):
    a, b = HARD_PAIRS[0]
    with served(models[0] / "export", "--rest-port", "0") as (_, (address, rest)):
        options = ["--server", address, "--rest", rest, "--model", models[0] / "model"]
        command = [sys.executable, "-m", "pytest", "-q", "tests/contract", "--deadline", "2"]
        subprocess.run([*command, *options], cwd=PROJECT, check=True)

        # The calls that the docs show.
        page = (PROJECT / "docs" / "serving.md").read_text()
        blocks = [block.split("\n```")[0] for block in page.split("```")[1::2]]
        path = f"{install_program('grpcurl', tmp_path)}:{Path(sys.executable).parent}:/usr/bin:/bin"

        def shown(mark, *runner):
            (block,) = (block for block in blocks if mark in block)
            code = block.partition("\n")[2].removeprefix("$ ")
            code = code.replace("localhost:8500", address).replace("localhost:8501", rest)
            return json.loads(subprocess.check_output([*runner, code], env={"PATH": path}))

        scores = [
            shown("PredictionServiceStub", "python", "-c"),
            shown("$ grpcurl", "bash", "-c")["outputs"]["score"]["float_val"],
            [row["score"] for row in shown("$ curl", "bash", "-c")["predictions"]],
        ]
    assert scores == [scores_of(models[0], [(a, b)])] * 3
