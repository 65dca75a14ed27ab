"""Names a run by its data and settings, so that a root knows it when it comes again."""

import hashlib

from re2_keras.config import Config, Settings
from re2_keras.data.pair import Columns
from re2_keras.model_folder.trials import Value
from re2_keras.training.earlier_digests import recipe_config
from re2_keras.training.tuning_options import TuningOptions
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import recorded_recipes


class Recipe(Settings):
    """Releases store its digest, so a field keeps its name and its default.

    Attributes:
        files: Each one's split and SHA-256.
        init: The digest of the model that `--init` names.
        tuned: The tuned settings that it keeps from the served model.
    """

    files: list[tuple[str, str]]
    columns: Columns | None
    warm_start: bool
    config: Config
    init: str | None = None
    tune: TuningOptions | None = None
    tuned: dict[str, Value | None] | None = None

    def digest_in(self, root: Root) -> str:
        """A run that an earlier release pushed to this root keeps the digest that it got then."""
        # The rules and the default start come with the release, and make no other recipe.
        config = self.config.from_scratch().model_copy(update={"tokenizer_rules": 1})
        recipe = self.model_copy(update={"config": config})
        earlier = _digest(recipe._earlier_form())
        return earlier if earlier in recorded_recipes(root) else _digest(recipe.canonical())

    def _earlier_form(self) -> str:
        columns = self.columns and (
            f"Columns(text_a={self.columns.text_a!r}, text_b={self.columns.text_b!r}, "
            f"label={self.columns.label!r}, group={self.columns.group!r})"
        )
        tune = self.tune and {"trials": self.tune.trials, "space": self.tune.space}
        others = (recipe_config(self.config), *filter(None, (self.init, tune, self.tuned)))
        return f"({self.files!r}, {columns}, {self.warm_start}, {', '.join(map(repr, others))})"


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
