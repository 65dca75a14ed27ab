import random

import pytest
import yaml

from re2_keras.config import Config, Settings, resolve_config
from re2_keras.data.pair import Columns
from re2_keras.errors import UsageError
from re2_keras.presets import PRESETS
from re2_pipeline.settings import Data, PipelineSettings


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
        ("seed: 1\ntraining: {epochs:2}", "line 2: .*`training.epochs:2`. Put a space"),
        ("training:\n  epoch:\n", "line 2: .*Did you mean `training.epochs`"),
        ("trainig: null", "line 1: .*Did you mean `training`"),
        ("training: {epochs: 2}\nseed: 1\ntraining: {xla: true}", "line 3: .* set on line 1"),
        ("seed: 1\n\nmodel:\n  dropout: 2", "line 4: The setting `model.dropout`"),
        ("seed: 1\n---\nseed: 2", "single document.*line 2"),
        ("model: &a {dropout: *a}", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    (tmp_path / "config.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        resolve_config(tmp_path / "config.yaml")


@pytest.mark.parametrize("seed", range(30))
def test_any_repeated_or_misspelt_name_is_refused_with_its_line(tmp_path, seed):
    draw = random.Random(seed)
    lines = yaml.safe_dump(resolve_config(preset=draw.choice(list(PRESETS))).model_dump()).split(
        "\n"
    )
    at = draw.choice([number for number, line in enumerate(lines) if ": " in line])
    name = lines[at].partition(":")[0]
    lines.insert(at + 1, draw.choice([lines[at], f"{name}:", f"{name}x:", f"{name}x: ~"]))
    (tmp_path / "config.yaml").write_text("\n".join(lines))
    with pytest.raises(UsageError, match=f"config.yaml, line {at + 2}: "):
        resolve_config(tmp_path / "config.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("training:\n  epochs:\n", "line 2: `epochs` has no value"),
        ("training: {decay_rate: 0.5}", "`training.decay_rate` has no effect"),
    ],
)
def test_a_setting_without_effect_is_warned_of(tmp_path, caplog, text, message):
    (tmp_path / "config.yaml").write_text(text)
    resolve_config(tmp_path / "config.yaml")
    assert message in caplog.text


def test_an_options_mistake_is_not_blamed_on_the_file(tmp_path):
    (tmp_path / "config.yaml").write_text("seed: 1")
    with pytest.raises(UsageError, match=r"^The setting `seed`"):
        resolve_config(tmp_path / "config.yaml", seed=-1)


@pytest.mark.parametrize("preset", PRESETS)
def test_the_pipeline_resolves_a_config_as_training_does(tmp_path, preset):
    (file := tmp_path / "config.yaml").write_text(f"preset: {preset}")
    resolved = resolve_config(preset=preset)
    for config in ({"preset": preset}, file, Config(preset=preset), resolved):
        settings = PipelineSettings(data=Data(train="spans"), config=config)
        assert settings.config == resolved
    assert PipelineSettings.model_validate_json(settings.model_dump_json()) == settings


@pytest.mark.parametrize("config", ["nonsense", {"preset": "nonsense"}])
def test_the_pipeline_refuses_a_config_that_training_refuses(config):
    with pytest.raises(UsageError, match="nonsense"):
        PipelineSettings(data=Data(train="spans"), config=config)


def test_esim_can_be_asked_for_over_any_preset():
    assert resolve_config({"model": {"family": "esim"}}).model.family == "esim"
    assert resolve_config().model.soft_match


def test_a_config_with_the_first_rules_opens_and_a_new_model_gets_the_latest(caplog):
    assert resolve_config({"tokenizer_rules": 1}) == resolve_config(preset="base")
    assert "`tokenizer_rules: 1` has no effect" in caplog.text


def test_the_canonical_form_changes_with_a_value_and_not_with_the_list_of_fields():
    class Today(Settings):
        size: int = 1
        columns: Columns

    class Later(Settings):
        columns: Columns
        added: bool = False
        size: int = 1

    given = {"size": 2, "columns": Columns("a", "b")}
    form = '{"columns": {"text_a": "a", "text_b": "b"}, "size": 2}'
    assert Today(**given).canonical() == Later(**given).canonical() == form
    assert Later(**given, added=True).canonical() != form
