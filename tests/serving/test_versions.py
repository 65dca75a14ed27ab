import pytest

from re2_keras.errors import ModelError
from re2_keras.model_folder.files import find_versions
from re2_serving.startup import check_base_dir


def test_versions_are_folders_in_the_order_of_their_numbers(tmp_path):
    for name in ["9", "10", "007", "latest", "11.bak", ".12.partial", "1_3", "１４", "9" * 20]:
        (tmp_path / name).mkdir()
    (tmp_path / "15").touch()

    assert list(find_versions(tmp_path).items()) == [
        (10, tmp_path / "10"),
        (9, tmp_path / "9"),
        (7, tmp_path / "007"),
    ]


@pytest.mark.parametrize(
    ("file", "base_dir", "expected"),
    [
        ("other", "base", "base does not exist.*re2 export"),
        ("base", "base", "base is a file"),
        ("base/notes.txt", "base", "no numbered versions.*re2 export MODEL .*base/1`"),
        ("base/4/notes.txt", "base", "no version with a saved_model.pb.*base/5`"),
        ("base/1/saved_model.pb", "base/1", "one SavedModel.*re2 serve .*base`"),
        ("export/saved_model.pb", "export", "one SavedModel.*`re2 serve serving/re2`"),
        ("base/1/matcher.json", "base", "are model folders.*--backend engine"),
        ("root/root.json", "root/serving/re2", "pushed no model yet"),
        ("root/serving/re2/1/saved_model.pb", "root", "pipeline root.*root/serving/re2`"),
        ("root/serving/re2/1/saved_model.pb", "root/serving", "re2 serve .*root/serving/re2`"),
    ],
)
def test_a_wrong_base_dir_is_told_the_way_out(tmp_path, file, base_dir, expected):
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).touch()

    with pytest.raises(ModelError, match=expected):
        check_base_dir(tmp_path / base_dir)


def test_a_pipelines_models_are_not_taken_for_its_exports(tmp_path):
    (tmp_path / "models" / "1").mkdir(parents=True)
    (tmp_path / "root.json").touch()

    with pytest.raises(ModelError, match=f"`re2 serve {tmp_path}/serving/re2`"):
        check_base_dir(tmp_path / "models")
