"""Chooses the served version that a run trains from."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from re2_keras.config import Config
from re2_keras.model_folder.files import WEIGHTS, local_model, read_manifest
from re2_keras.model_folder.manifest import differences
from re2_keras.model_folder.trials import Tuning
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import Origin, Release, kept_releases, model_digest
from re2_pipeline.storage import fetched_model
from re2_pipeline.training.recipe import Recipe


class StartingPoint(NamedTuple):
    """`model` is a version's. Without one, training starts from `--init`, if that is given."""

    origin: Origin
    model: Path | None = None
    note: str | None = None
    tuning: Tuning | None = None


def choose_starting_point(
    root: Root,
    data: DataSummary,
    config: Config,
    warm_start: bool | None,
    *,
    init: str | None = None,
    tune: TuningOptions | None = None,
    reuse_tuning: bool = False,
) -> StartingPoint:
    """By default, only a folder of spans is trained from the served model."""
    warm = data.in_spans if warm_start is None else warm_start
    init = None if init is None else _digest_of(init)
    tuning = _served_tuning(root) if reuse_tuning and not tune else None
    recipe = Recipe(
        files=[(file.split, file.sha256) for file in data.files],
        columns=data.columns,
        warm_start=warm,
        config=config,
        init=init,
        tune=tune,
        tuned=tuning.chosen.settings if tuning else None,
    ).digest_in(root)
    cold = StartingPoint(Origin(recipe=recipe, started_from=None, init=init), tuning=tuning)
    release = _parent(kept_releases(root), recipe) if warm else None
    if release is None:
        return cold
    model = root.models / str(release.version)
    its_init = release.provenance.origin.init if release.provenance else None
    if init and init not in (its_init, release.digest):
        return cold._replace(note=f"No warm start: version {release.version} is not from --init.")
    if obstacle := _obstacle(release, model, data, config):
        return cold._replace(note=f"No warm start: version {release.version} {obstacle}.")
    origin = Origin(recipe=recipe, started_from=release.digest, init=init or its_init)
    return StartingPoint(origin, model, f"Starting from version {release.version}.", tuning)


def _digest_of(init: str) -> str:
    with fetched_model(init) as model:
        folder = local_model(model or init)
        # A pretrained model's weights are in an archive, whose digests its manifest has.
        if (folder / WEIGHTS).is_file():
            return model_digest(folder)
        return hashlib.sha256(json.dumps(read_manifest(folder)).encode()).hexdigest()


def _served_tuning(root: Root) -> Tuning | None:
    version = root.served_version()
    stored = version and read_manifest(root.models / str(version)).get("tuning")
    return Tuning.model_validate(stored | {"reused": True}) if stored else None


def in_line_with_served(
    root: Root, data: DataSummary, config: Config, warm_start: bool | None
) -> Config:
    """A root that warm-starts from a model trained from scratch keeps to that model's settings."""
    warm = data.in_spans if warm_start is None else warm_start
    if not (config.leaves_model_open and warm and (releases := kept_releases(root))):
        return config
    served = Config.model_validate(read_manifest(root.models / str(releases[0].version))["config"])
    return config if served.pretrained or differences(config, served) else config.from_scratch()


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
