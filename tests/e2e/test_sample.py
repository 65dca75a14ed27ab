import runpy

import yaml

from re2_keras.data.reader import PairReader
from tests.conftest import PROJECT

SAMPLE = PROJECT / "examples" / "support"


def test_the_files_are_what_the_script_makes():
    script = runpy.run_path(str(SAMPLE / "make_pairs.py"))
    for split, rows in script["make_splits"]().items():
        assert (SAMPLE / f"{split}.tsv").read_text("utf-8") == script["as_tsv"](rows)


def test_there_are_enough_topics_and_no_test_phrasing_is_seen_elsewhere():
    families = yaml.safe_load((SAMPLE / "questions.yaml").read_text("utf-8"))
    assert sum(len(texts) >= 10 for family in families.values() for texts in family.values()) >= 50
    train, dev, gate, test = (
        {text.lower() for pair in PairReader(SAMPLE / f"{split}.tsv") for text in pair[:2]}
        for split in ("train", "dev", "gate", "test")
    )
    assert not test & (train | dev | gate)
    assert not train & (dev | gate)
