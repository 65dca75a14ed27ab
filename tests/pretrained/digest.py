import hashlib

from re2_keras.model_folder.archive import files_of
from re2_keras.model_folder.files import MANIFEST
from re2_keras.pretrained.names import HEADS


def archive_digest(archive):
    """Of all that decides its models' answers, which leaves the card free to be corrected."""
    heads = [archive / head for head in HEADS if (archive / head).is_dir()]
    paths = sorted({path for head in heads for path in (head / MANIFEST, *files_of(head))})
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()
