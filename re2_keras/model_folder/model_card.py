"""A model's README.md, with the front matter that Hugging Face reads. It quotes no pair."""

import json
from collections.abc import Mapping

import yaml

from re2_keras.tasks.registry import AnyTask

_USE = """## Use

```python
from re2_keras import Matcher

matcher = Matcher.load("hf://OWNER/NAME")  # or this folder's path
print(matcher.predict([("a first text", "a second text")]))
```

To share it, run `hf upload OWNER/NAME FOLDER`. It holds no training pair, but a vocabulary that was
learned from the pairs has their repeated words.
"""


def model_card(task: AnyTask, dev_metrics: Mapping[str, float], base_model: str | None) -> str:
    """`base_model` is a pretrained model's name with its version, or `hf://owner/name`."""
    front: dict[str, object] = {
        "library_name": "re2-keras",
        "pipeline_tag": "text-ranking" if task.name == "ranking" else "text-classification",
        "tags": ["re2", "keras", "text-matching"],
    }
    about = f"A text-pair model for {task.name}, made with re2-keras."
    if base_model and base_model.startswith("hf://"):
        front["base_model"] = repository = base_model.removeprefix("hf://")
        about += f" It started from `{repository}` on Hugging Face, whose licence applies to it."
    elif base_model:
        front["language"] = base_model.partition("-")[2].partition("@")[0]
        about += (
            f" It started from the pretrained `{base_model}`. That model's card, in re2-keras, "
            "credits the texts and teachers behind it, with their licences."
        )
    sections = [f"---\n{yaml.safe_dump(front, sort_keys=False)}---", "# RE2 text matcher", about]
    pointwise = task.pointwise
    answers: dict[str, object] = {"score_range": pointwise.score_range}
    if pointwise.classes:
        answers = {"labels": pointwise.classes, "positive_label": pointwise.positive}
    # On one line of JSON, a label cannot be taken for Markdown.
    sections += ["## Answers", f"```json\n{json.dumps(answers, ensure_ascii=False)}\n```"]
    if dev_metrics:
        rows = (f"| {name} | {value:.4f} |" for name, value in dev_metrics.items())
        table = "\n".join(["| Metric | Value |", "|---|---|", *rows])
        sections += ["## Results", "On the dev split, which chose the model and so flatters it:"]
        sections.append(table)
    return "\n\n".join([*sections, _USE])
