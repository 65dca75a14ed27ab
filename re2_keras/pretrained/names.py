"""From a pretrained model's name, or a model's address on Hugging Face, to a local folder."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from re2_keras.errors import ModelError
from re2_keras.utils.files import PathLike
from re2_keras.utils.hub import HubError, hub_file

ARCHIVES = Path(__file__).parent
HEADS = ("similarity", "rerank")

_NAME = re.compile(rf"({'|'.join(HEADS)})-([a-z]+)(?:@(.*))?")
_ARCHIVE = re.compile(r"([a-z]+)-([0-9]+)")
# `Path` makes one slash of two.
_ADDRESS = re.compile(r"hf://?([^/@]+/[^/@]+)(?:@(.+?))?/?")


def versions() -> dict[str, list[int]]:
    """Of each language that the package has, the oldest first."""
    found: dict[str, list[int]] = {}
    for match in filter(None, map(_ARCHIVE.fullmatch, sorted(os.listdir(ARCHIVES)))):
        found[match[1]] = sorted([*found.get(match[1], ()), int(match[2])])
    return found


def versions_of(head: str, language: str) -> list[int]:
    known = versions().get(language, [])
    return [number for number in known if (ARCHIVES / f"{language}-{number}" / head).is_dir()]


def versions_to_build_on(head: str, language: str) -> list[int]:
    """Those that training and indexes choose by themselves.

    `similarity-zh@2` sees a single changed word better than version 1, but it gives fewer right
    answers in a small FAQ, and ends lower after fine-tuning on thousands of pairs.
    """
    known = versions_of(head, language)
    return [number for number in known if (head, language, number) != ("similarity", "zh", 2)]


def newest_version() -> int:
    return max(map(max, versions().values()), default=1)


def pretrained_names() -> list[str]:
    return [f"{head}-{language}" for language in versions() for head in HEADS]


def pretrained_folder(name: str) -> Path:
    """For `similarity-en`, which is the newest version, or `similarity-en@1`."""
    match = _NAME.fullmatch(name)
    if not (match and match[2] in versions()):
        raise ModelError(
            f"There is no folder {name}, and no such pretrained model. This release has: "
            f"{', '.join(pretrained_names()) or 'none'}."
        )
    known = versions_of(match[1], match[2])
    head, language, version = match.groups(str(max(known, default=1)))
    if version not in map(str, known):
        has = ", ".join(f"{head}-{language}@{number}" for number in known)
        raise ModelError(f"This release has no {name}, only {has}. Install one that has it.")
    return ARCHIVES / f"{language}-{version}" / head


def is_name(model: PathLike) -> bool:
    """Whether this asks for a pretrained model or for one on Hugging Face. A folder wins."""
    text = os.fspath(model)
    return bool(_NAME.fullmatch(text) or text.startswith("hf:/")) and not os.path.isdir(text)


def hub_repository(model: PathLike) -> str | None:
    """The `owner/name` of `hf://owner/name`."""
    match = _ADDRESS.fullmatch(os.fspath(model))
    return match[1] if match and is_name(model) else None


def find_folder(model: PathLike, files: Sequence[str]) -> Path:
    """`files` are those to download. All of them are of the commit that the first is of."""
    text = os.fspath(model)
    if not is_name(text):
        # `Path` would make a name of `./similarity-en`.
        return Path(text).absolute() if is_name(Path(text)) else Path(text)
    if not text.startswith("hf:"):
        return pretrained_folder(text)
    if not (match := _ADDRESS.fullmatch(text)):
        raise ModelError(f"{text} is not of the form hf://owner/name or hf://owner/name@revision.")
    try:
        snapshot = hub_file(match[1], files[0], match[2]).parent
        for file in files[1:]:
            hub_file(match[1], file, snapshot.name)
    except HubError as cause:
        raise ModelError(
            f"Cannot load hf://{match[1]}: {cause}. Name an upload of a folder that `re2 train` "
            "wrote."
        ) from None
    return snapshot
