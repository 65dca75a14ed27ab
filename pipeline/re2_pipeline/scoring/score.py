"""One scoring run, which leaves nothing behind but its log."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from re2_keras.data.pair import ReadOptions
from re2_keras.errors import UsageError
from re2_keras.model_folder.manifest import remembered_columns
from re2_keras.utils.console import say
from re2_keras.utils.imports import long_lived_objects
from re2_keras.utils.processes import cleaning_up
from re2_pipeline import storage
from re2_pipeline.data.spans import files_in
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import release_in_service
from re2_pipeline.root.runs import new_run_id
from re2_pipeline.runners.local import libraries_logged_to
from re2_pipeline.scoring.rows import Scored, Unlabelled


def files_to_score(location: str, options: ReadOptions, root: Root) -> Unlabelled:
    root.check_exists()
    if (release := release_in_service(root)) is None:
        raise UsageError(f"{root.path} serves no model yet. Push one with `re2 pipeline run`.")
    columns = remembered_columns(root.models / str(release.version))
    unlabelled = Unlabelled(
        files=files_in(storage.absolute(location)),
        options=options,
        columns=columns,
    )
    if not storage.is_uri(location):
        for file in unlabelled.files:
            next(unlabelled.read(file), None)  # a wrong column or format fails before TFX starts
    return unlabelled


@contextmanager
def scoring(
    unlabelled: Unlabelled, root: Root, beam: Sequence[str], artifacts: str | None
) -> Iterator[tuple[int, Iterator[Scored]]]:
    """Yields the version that answered, and its answer for each row of each file, in order."""
    run_id = f"score-{new_run_id()}"
    log = root.logs / f"{run_id}.log"
    say(f"Running TFX. The libraries' log is {log}")
    # In the root, which Beam's workers can reach.
    scratch = tempfile.mkdtemp(prefix=".score-", dir=root.path)
    outputs = os.path.join(artifacts or scratch, run_id)
    # Both hold copies of the user's texts.
    with cleaning_up(lambda: storage.remove(outputs, scratch)), libraries_logged_to(log):
        with long_lived_objects():
            from re2_pipeline.scoring.bulk_inference import infer

        yield infer(unlabelled, root, Path(scratch), outputs, beam)
