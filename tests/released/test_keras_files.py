"""`.keras` files: our models, a user's own made of our layers, and one with an RE2 inside it."""

import json
import pkgutil
import subprocess
import sys
from importlib import import_module

import keras
import numpy as np
import pytest

import re2_keras
from re2_keras.registration import SAVED_CLASSES
from tests.forks import forked_python
from tests.released.stored import FORMAT1, expected

EXPECTED = expected(FORMAT1 / "keras")
IDS = [np.array(EXPECTED[side], "int32") for side in ("ids_a", "ids_b")]

LOAD = """
import json, sys
import numpy as np

ids = [np.array(side, "int32") for side in json.loads(sys.argv[1])]
models = (keras.saving.load_model(file, compile=False) for file in sys.argv[2:])
print(json.dumps([np.array(model(ids)).tolist() for model in models]))
"""


def file_of(name):
    return FORMAT1 / "keras" / f"{name}.keras"


def python(code, *arguments, program=sys.executable):
    command = [program, "-c", code, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("name", EXPECTED["logits"])
def test_a_file_gives_the_same_logits_and_its_optimizer_carries_on(name):
    model = keras.saving.load_model(file_of(name))
    np.testing.assert_allclose(model(IDS), EXPECTED["logits"][name], rtol=0, atol=1e-5)
    if after := EXPECTED["logits_after_a_step"].get(name):
        # Adam's moments are stored by position, so this fails if the weights change their order.
        model.run_eagerly = True
        model.train_on_batch(IDS, np.array(EXPECTED["labels"]))
        np.testing.assert_allclose(model(IDS), after, rtol=0, atol=1e-4)


def assert_files_load(imports, program=sys.executable):
    names = ["own_layers", "nested_re2"]
    ids = json.dumps([side.tolist() for side in IDS])
    logits = json.loads(python(imports + LOAD, ids, *map(file_of, names), program=program))
    stored = [EXPECTED["logits"][name] for name in names]
    np.testing.assert_allclose(logits, stored, rtol=0, atol=1e-5)


@pytest.mark.slow
def test_our_classes_are_found_where_keras_was_imported_first():
    assert_files_load("import keras, re2_keras", forked_python())


@pytest.mark.slow
@pytest.mark.parametrize(
    "imports",
    [
        "import re2_keras, keras",
        *(
            pytest.param(imports, marks=pytest.mark.acceptance)
            for imports in (
                "import re2_keras, tensorflow, keras",
                "import tensorflow, re2_keras, keras",
                "from re2_keras.layers import Fusion; import keras",
            )
        ),
    ],
)
def test_a_fresh_process_finds_our_classes_in_any_other_order_of_imports(imports):
    assert_files_load(imports)


def test_importing_the_package_imports_neither_keras_nor_tensorflow():
    imported = python("import re2_keras, sys; print(*sys.modules)").split()
    assert {"re2_keras", "keras", "tensorflow"}.intersection(imported) == {"re2_keras"}


def test_every_registered_class_has_a_stand_in_and_no_other_has():
    for module in pkgutil.walk_packages(re2_keras.__path__, "re2_keras."):
        import_module(module.name)
    registered = {
        name: kind.__module__
        for name, kind in keras.saving.get_custom_objects().items()
        if name.startswith("re2_keras>")
    }
    assert registered == {
        f"re2_keras>{name}": f"re2_keras.{module}" for name, module in SAVED_CLASSES.items()
    }
