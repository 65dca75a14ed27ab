"""Chooses the served version that a run trains from, and names the run's recipe."""

import hashlib
from pathlib import Path
from typing import NamedTuple

from re2_keras.config import Config
from re2_keras.model_folder import read_manifest
from re2_keras.training.prepare import differences
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import Origin, Release, kept_releases


class StartingPoint(NamedTuple):
    origin: Origin
    model: Path | None = None
    note: str | None = None


def choose_starting_point(
    root: Root, data: DataSummary, config: Config, warm_start: bool | None
) -> StartingPoint:
    """By default, only a folder of spans is trained from the served model."""
    warm = data.in_spans if warm_start is None else warm_start
    contents = [(file.split, file.sha256) for file in data.files]
    # Releases store this digest, so the same run must give the same one in every later release.
    recipe = hashlib.sha256(repr((contents, data.columns, warm, _set(config))).encode()).hexdigest()
    cold = Origin(recipe=recipe, started_from=None)
    release = _parent(kept_releases(root), recipe) if warm else None
    if release is None:
        return StartingPoint(cold)
    model = root.models / str(release.version)
    if obstacle := _obstacle(release, model, data, config):
        return StartingPoint(cold, note=f"No warm start: version {release.version} {obstacle}.")
    origin = Origin(recipe=recipe, started_from=release.digest)
    return StartingPoint(origin, model, f"Starting from version {release.version}.")


def in_line_with_served(
    root: Root, data: DataSummary, config: Config, warm_start: bool | None
) -> Config:
    """A root that warm-starts from a model trained from scratch keeps to that model's settings."""
    warm = data.in_spans if warm_start is None else warm_start
    if not (config.leaves_model_open and warm and (releases := kept_releases(root))):
        return config
    served = Config.model_validate(read_manifest(root.models / str(releases[0].version))["config"])
    return config if served.pretrained or differences(config, served) else config.from_scratch()


def _set(config: Config) -> str:
    # A setting that a later release adds must not make the same recipe look new.
    return config.from_scratch().model_dump_json(exclude_defaults=True, exclude={"tokenizer_rules"})


def _parent(releases: list[Release], recipe: str) -> Release | None:
    if not releases:
        return None
    served = releases[0]
    if served.provenance is None or served.provenance.origin.recipe != recipe:
        return served
    # Nothing is new, so repeat the served model's own run, and do not train on its data again.
    started_from = served.provenance.origin.started_from
    if started_from is None:
        return None
    return next((release for release in releases if release.digest == started_from), served)


def _obstacle(release: Release, model: Path, data: DataSummary, config: Config) -> str | None:
    if changed := differences(config, Config.model_validate(read_manifest(model)["config"])):
        return f"has another {', '.join(changed)}"
    if release.provenance and set(data.carved) - set(release.provenance.data.carved):
        return "trained on pairs that are now held back"
    return None
