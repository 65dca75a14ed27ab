"""How a served model tells a client which columns of a table its two texts were made of.

TF Serving gives out nothing but what a signature answers. So the signature `columns` takes each
`role`, a field of `Columns`, and gives its `columns` as JSON.
"""

import json
from collections.abc import Iterable
from dataclasses import asdict, fields

from re2_keras.data.pair import Columns

COLUMNS_SIGNATURE = "columns"
ROLES = tuple(field.name for field in fields(Columns))
NO_COLUMNS = "null"


def columns_by_role(columns: Columns | None) -> dict[str, str]:
    """Is empty if there is nothing to tell, and the model then lacks the signature."""
    if columns is None or (columns.text_a, columns.text_b) == (1, 2):
        return {}
    return {role: json.dumps(named) for role, named in asdict(columns).items()}


def columns_from(answers: Iterable[str | bytes]) -> Columns:
    """From the answers for `ROLES`."""
    return Columns(**dict(zip(ROLES, map(json.loads, answers), strict=True)))
