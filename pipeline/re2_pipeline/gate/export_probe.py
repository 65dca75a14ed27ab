"""A script that loads an export as TF Serving does, and prints one output of every signature.

    python export_probe.py EXPORT OUTPUT < texts.json

It imports nothing of ours, since a server has nothing of ours.
"""

import json
import sys
from pathlib import Path


def answers(export: str, output: str, texts: dict[str, list[str]]) -> dict[str, list]:
    import tensorflow as tf
    import tensorflow_text  # noqa: F401  (registers the tokenizer's ops)

    # A server refuses an export if it cannot read these.
    extras = Path(export, "assets.extra")
    json.loads((extras / "re2.json").read_bytes())
    list(tf.compat.v1.io.tf_record_iterator(str(extras / "tf_serving_warmup_requests")))

    examples = [tf.train.Example() for _ in texts["text_a"]]
    for name, column in texts.items():
        for example, text in zip(examples, column, strict=True):
            example.features.feature[name].bytes_list.value.append(text.encode())
    inputs = texts | {"examples": [example.SerializeToString() for example in examples]}
    results = {}
    on_cpu = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    with tf.compat.v1.Session(graph=tf.Graph(), config=on_cpu) as session:
        graph = tf.compat.v1.saved_model.load(session, [tf.saved_model.SERVING], export)
        for name in ("serving_default", "examples", "explain"):
            signature = graph.signature_def[name]
            feeds = {tensor.name: inputs[key] for key, tensor in signature.inputs.items()}
            fetches = {key: tensor.name for key, tensor in signature.outputs.items()}
            results[name] = session.run(fetches, feeds)[output].tolist()
        if signature := graph.signature_def.get("search"):
            feeds = {signature.inputs["query"].name: texts["text_a"]}
            results["search"] = session.run(signature.outputs["scores"].name, feeds)[:, 0].tolist()
    return results


if __name__ == "__main__":
    try:
        print(json.dumps(answers(sys.argv[1], sys.argv[2], json.load(sys.stdin))))
    except Exception as error:
        print(type(error).__name__, " ".join(str(error).split()), sep=": ")
        raise
