"""Finds the documents in a folder, and gives their passages."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from re2_keras.data.formats.file import DataFile, TextFile
from re2_keras.data.labels import listed
from re2_keras.documents.blocks import Block, html_blocks, markdown_blocks, text_blocks
from re2_keras.documents.passages import passages_of
from re2_keras.errors import DataError
from re2_keras.model_folder.files import is_index
from re2_keras.results import Fields
from re2_keras.utils.console import counted, say
from re2_keras.utils.files import PathLike

_PARSERS: dict[str, Callable[[str], Iterable[Block]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx"), markdown_blocks),
    **dict.fromkeys((".html", ".htm", ".xhtml"), html_blocks),
    **dict.fromkeys((".txt", ".text", ".rst"), text_blocks),
}
_KINDS = "Markdown, text or HTML"
_MOST_NAMED = 10
_VENDORED = {"node_modules", "site-packages"}
_LEAST_FULL_BYTES = 45
_CELLS = re.compile(r'\S *\t|[,;|][^\s\d]|^[{\[]\s*"')
_SENTENCE_END = re.compile(r"[.!?](?!\S)|[。！？]")
_OTHER_DOCUMENTS = {".pdf", ".doc", ".docx", ".odt", ".rtf", ".epub", ".ppt", ".pptx"}
_LINE_END = re.compile(r"\r\r?\n|\r")
# Byte order marks, soft hyphens, NULs and a terminal's colours, which would break words.
_UNSEEN = re.compile(r"[\ufeff\xad\0]|\x1b\[[\d;]*m")


class Located(NamedTuple):
    """A passage. `title` is searched with it: its headings, or else the name of its file."""

    id: str
    text: str
    title: str
    fields: Fields


def holds_documents(source: PathLike, encoding: str | None) -> bool:
    """A folder does, and so does a page. Markdown or text has rows, unless it reads as a document.

    It does if it has a heading, or if its sentences are wrapped over several lines.
    """
    parse = _PARSERS.get(Path(source).suffix.lower())
    if parse in (None, html_blocks) or not os.path.isfile(source):
        return parse is html_blocks or os.path.isdir(source)
    lines = TextFile(DataFile(os.fspath(source)), encoding).start.splitlines()
    lines = [line.rstrip() for line in lines]
    if parse is markdown_blocks:
        blocks = markdown_blocks(_text_of(Path(source), encoding))
        return any(block.level for block in blocks) or _is_wrapped(lines)
    # A table may have a title above it, and a list a name for its column.
    headings = sum(bool(block.level) for block in text_blocks("\n".join(lines)))
    is_table = 2 * sum(bool(_CELLS.search(line)) for line in lines) > sum(map(bool, lines))
    return not is_table and (headings > 1 or _is_wrapped(lines))


def _is_wrapped(lines: list[str]) -> bool:
    """Whether it has sentences, and most lines that a further one follows break off in one."""
    followed = [line for line, below in pairwise(lines) if line and below]
    widths = sorted(len(line.encode()) for line in followed)
    full = max(_LEAST_FULL_BYTES, 0.75 * max(widths[: len(widths) - len(widths) // 20], default=0))
    broken = sum(len(x.encode()) >= full and not _SENTENCE_END.match(x[-1]) for x in followed)
    sentences = sum(len(_SENTENCE_END.findall(line)) for line in lines)
    return 2 * broken > len(followed) and 5 * sentences > len(followed)


def read_documents(source: Path, encoding: str | None = None) -> list[Located]:
    """Says what was read, and names what was not."""
    if is_index(source):
        raise DataError(f"{source} is an index already. Name the folder of the documents.")
    left_out: dict[str, list[str]] = defaultdict(list)
    unread: list[str] = []
    root, found, count = source if source.is_dir() else source.parent, list[Located](), 0
    for file in _documents_in(source, left_out) if source.is_dir() else [source]:
        path = _shown(file, root)
        try:
            passages = list(_located(file, path, encoding))
        except DataError as error:
            if file == source:
                raise
            say(f"Warning: left out a file. {error}")
            unread.append(path)
            continue
        if not passages:
            left_out["no text"].append(path)
        found += passages
        count += bool(passages)
    for reason, paths in left_out.items():
        more = f" and {len(paths) - _MOST_NAMED:,} more" if len(paths) > _MOST_NAMED else ""
        names = ", ".join(paths[:_MOST_NAMED])
        say(f"Warning: left out {counted(len(paths), 'file')} ({reason}): {names}{more}.")
    if not found:
        raise DataError(
            f"Found no text in {source}. Name a folder of {_KINDS} files "
            f"({', '.join(_PARSERS)}), or a table's file."
        )
    unread += [x for x in left_out[f"not {_KINDS}"] if Path(x).suffix.lower() in _OTHER_DOCUMENTS]
    if len(unread) > count:
        raise DataError(
            f"Only {count:,} of the {count + len(unread):,} documents in {source} can be read, and "
            f"not {listed(unread, 3)}. Save those as {_KINDS}, or move them out of the folder."
        )
    say(f"Read {counted(len(found), 'passage')} from {counted(count, 'document')} in {source}.")
    return found


def _documents_in(root: Path, left_out: dict[str, list[str]]) -> Iterator[Path]:
    """In order of their names. Hidden files, and indexes that were saved there, are passed over."""
    inside = root.resolve()

    def unreadable(error: OSError) -> None:
        left_out["a folder that cannot be read"].append(_shown(Path(error.filename), root))

    for folder, folders, files in os.walk(root, onerror=unreadable):
        folders[:] = sorted(n for n in folders if n[0] != "." and not is_index(Path(folder, n)))
        for name in _VENDORED.intersection(folders):
            folders.remove(name)
            left_out["installed packages"].append(_shown(Path(folder, name), root))
        for path in (Path(folder, name) for name in sorted(files + folders) if name[0] != "."):
            target = Path(os.path.realpath(path))
            if not target.is_relative_to(inside):
                reason = "a link that leaves the folder"
            elif any(part[0] == "." for part in target.relative_to(inside).parts):
                reason = "a link to a hidden file"
            elif path.is_symlink() and (target.suffix.lower() in _PARSERS or target.is_dir()):
                if os.path.exists(target):
                    continue  # It is read under its own name.
                reason = "a broken link"
            elif path.name in folders:
                continue
            elif path.suffix.lower() not in _PARSERS:
                reason = f"not {_KINDS}"
            else:
                yield path
                continue
            left_out[reason].append(_shown(path, root))


def _located(file: Path, path: str, encoding: str | None) -> Iterator[Located]:
    """An id is the path and the line, as editors take them."""
    on_line, name = Counter[int](), re.sub(r"[_-]", " ", Path(path).stem)
    blocks = _PARSERS[file.suffix.lower()](_text_of(file, encoding))
    for text, headings, line in passages_of(blocks):
        on_line[line] += 1
        id = f"{path}:{line}" + (f"#{on_line[line]}" if on_line[line] > 1 else "")
        fields: Fields = {"path": path, "heading": headings[-1] if headings else "", "line": line}
        yield Located(id, text, "\n".join(dict.fromkeys(headings)) or name, fields)


def _text_of(file: Path, encoding: str | None) -> str:
    decoded = TextFile(DataFile(str(file)), encoding)
    with decoded.open() as stream:
        decoded.check_decoded(text := stream.read(), 1)
    if not (encoding or text.isascii() or decoded.encoding.startswith("UTF")):
        say(f"{file} is read as {decoded.encoding}. If that is wrong, pass --encoding.")
    return _LINE_END.sub("\n", _UNSEEN.sub("", text)).replace("\xa0", " ")


def _shown(path: Path, root: Path) -> str:
    return os.fsencode(path.relative_to(root).as_posix()).decode(errors="backslashreplace")
