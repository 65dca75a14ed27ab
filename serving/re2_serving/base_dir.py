"""Says what is wrong with a folder that has no version to serve."""

from pathlib import Path

from re2_core.errors import ModelError
from re2_core.model_folder import MANIFEST, ROOT_STAMP
from re2_core.versions import find_versions, is_version_name


def check_base_dir(base_dir: Path) -> None:
    try:
        mistake = _find_mistake(base_dir)
    except OSError as error:
        mistake = f"Cannot read {base_dir}: {error.strerror}. Name a folder that you can read."
    if mistake:
        raise ModelError(mistake)


def _find_mistake(base_dir: Path) -> str | None:
    for root in (base_dir, base_dir.parent.parent):
        if (root / ROOT_STAMP).is_file() and not (root / "serving").exists():
            return f"The pipeline in {root} has pushed no model yet. Its runs' verdicts say why."
    if not base_dir.is_dir():
        return (
            f"{base_dir} {'is a file' if base_dir.exists() else 'does not exist'}. "
            "Name a folder of numbered versions, such as ROOT/serving/re2 after "
            "`re2 pipeline run`, or BASE_DIR after `re2 export MODEL BASE_DIR/1`."
        )
    if _is_saved_model(base_dir):
        version = base_dir if is_version_name(base_dir.name) else base_dir.resolve()
        way_out = (
            f"Serve the folder above it: `re2 serve {version.parent}`."
            if is_version_name(version.name)
            else "Move it to serving/re2/1, say, and run `re2 serve serving/re2`."
        )
        return f"{base_dir} is one SavedModel, not a folder of numbered versions. {way_out}"
    if (base_dir / MANIFEST).exists():
        return (
            f"{base_dir} is a Matcher folder, which must be exported before it is served. "
            f"Run `re2 export {base_dir} serving/re2/1`, then `re2 serve serving/re2`."
        )
    versions = find_versions(base_dir)
    if any(map(_is_saved_model, versions.values())):
        return None
    if (pushed := base_dir / "serving" / "re2").is_dir():
        return f"{base_dir} is a pipeline root. Serve what it pushed: `re2 serve {pushed}`."
    if (base_dir.parent / ROOT_STAMP).is_file():
        pushed = base_dir.parent / "serving" / "re2"
        return f"{base_dir} is in a pipeline root. Serve what that pushed: `re2 serve {pushed}`."
    if (pushed := base_dir / "re2").is_dir():
        return f"{base_dir} holds no numbered versions. Try `re2 serve {pushed}`."
    fault = "no version with a saved_model.pb" if versions else "no numbered versions"
    free_version = base_dir / str(max(versions, default=0) + 1)
    return f"{base_dir} holds {fault}. Add one with `re2 export MODEL {free_version}`."


def _is_saved_model(folder: Path) -> bool:
    return any((folder / name).is_file() for name in ("saved_model.pb", "saved_model.pbtxt"))
