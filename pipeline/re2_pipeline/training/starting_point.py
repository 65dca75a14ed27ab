"""Chooses the served version that a run trains from, and the tuned settings that it keeps."""

from pathlib import Path
from typing import Any, NamedTuple

from re2_keras.config import Config
from re2_keras.data.pair import DEV
from re2_keras.model_folder.files import local_model, read_manifest
from re2_keras.model_folder.manifest import differences
from re2_keras.model_folder.trials import Trial, Tuning
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.data.spans import DataSummary
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import (
    Origin,
    Release,
    digest_of_start,
    kept_releases,
    served_release,
)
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
) -> StartingPoint:
    """By default, only a folder of spans is trained from the served model."""
    warm = data.in_spans if warm_start is None else warm_start
    init = None if init is None else digest_of_init(init)
    tuning = None if tune else _kept_tuning(root, config, init)
    recipe = Recipe(
        files=[(file.split, file.sha256) for file in data.files],
        columns=data.columns,
        warm_start=warm,
        config=config,
        init=init,
        tune=tune,
        tuned=tuning.chosen.settings if tuning else None,
    ).digest_in(root)
    asked = _asked(config) if tune or tuning else None
    origin = Origin(recipe=recipe, started_from=None, init=init, asked=asked)
    cold = StartingPoint(origin, tuning=tuning)
    release = _parent(kept_releases(root), recipe) if warm else None
    if release is None:
        return cold
    model = root.models / str(release.version)
    its_init = release.provenance.origin.init if release.provenance else None
    if init and init not in (its_init, release.digest):
        return cold._replace(note=f"No warm start: version {release.version} is not from --init.")
    if obstacle := _obstacle(release, model, data, config):
        return cold._replace(note=f"No warm start: version {release.version} {obstacle}.")
    origin = origin.model_copy(update={"started_from": release.digest, "init": init or its_init})
    return StartingPoint(origin, model, f"Starting from version {release.version}.", tuning)


def digest_of_init(init: str) -> str:
    with fetched_model(init) as model:
        return digest_of_start(local_model(model or init))


def _kept_tuning(root: Root, config: Config, init: str | None) -> Tuning | None:
    """The served model's, if this run trains its like, less the settings changed since its run."""
    if (served := served_release(root)) is None:
        return None
    manifest = read_manifest(root.models / str(served.version))
    if not (manifest.get("tuning") and served.provenance):
        return None
    tuning, its = Tuning.model_validate(manifest["tuning"]), Config(**manifest["config"])
    origin, now = served.provenance.origin, _asked(config)
    before = origin.asked or {}
    changed = {name for name, value in before.items() if now.get(name) != value}
    # A rate that suits new weights would wreck pretrained ones, and the other way round.
    is_alike = config.pretrained in (its.pretrained, before.get("pretrained"))
    is_alike &= init in (None, origin.init, served.digest) and not differences(config, its)
    if not is_alike or changed >= tuning.chosen.settings.keys():
        return None
    trials = [
        Trial(
            settings={name: x for name, x in trial.settings.items() if name not in changed},
            dev_metric=trial.dev_metric,
        )
        for trial in tuning.trials
    ]
    return tuning.model_copy(update={"trials": trials, "reused": True})


def _asked(config: Config) -> dict[str, Any]:
    sections = config.model_dump(mode="json", include={"training": True, "model": {"dropout"}})
    named = {f"{part}.{name}": x for part, some in sections.items() for name, x in some.items()}
    return named | {"pretrained": config.pretrained}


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
    if release.provenance and DEV in set(data.carved) - set(release.provenance.data.carved):
        return "trained on pairs that are now held back for early stopping"
    return None
