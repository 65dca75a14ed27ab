import pytest
import yaml

from re2_keras.config import resolve_config
from re2_keras.errors import UsageError
from re2_keras.presets import PRESETS


def test_options_beat_the_file_which_beats_the_preset(tmp_path):
    file = tmp_path / "config.yaml"
    file.write_text(
        "preset: snli\nseed: 1\npositive_label: yes\n"
        "model: {hidden_size: 32, exact_match: true}\ntraining: {learning_rate: 1e-4, epochs: 9}"
    )
    config = resolve_config(file, seed=0, epochs=2, preset=None)
    assert (config.model.num_blocks, config.model.hidden_size) == (3, 32)
    assert (config.seed, config.training.epochs, config.training.learning_rate) == (0, 2, 1e-4)
    assert config.positive_label == "yes"


@pytest.mark.parametrize("preset", PRESETS)
def test_a_resolved_config_reads_back(tmp_path, preset):
    config = resolve_config(preset=preset)
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config.model_dump()))
    assert resolve_config(tmp_path / "config.yaml") == config


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("hidden_size: 3", "Did you mean `model.hidden_size`"),
        ("model: {dropout: 2}", "`model.dropout` cannot be '2'"),
        ("preset: [a]", "no preset"),
        ("- a", "name: value"),
        ("a: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        resolve_config(tmp_path / "config.yaml")


def test_esim_can_be_asked_for_over_any_preset():
    assert resolve_config({"model": {"family": "esim"}}).model.family == "esim"
    assert resolve_config().model.soft_match
