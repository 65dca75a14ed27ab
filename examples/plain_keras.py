"""RE2 with plain Keras: fit on strings, save and load, and export for a server."""

from pathlib import Path

import keras
import numpy as np

from re2_keras import RE2, Matcher, load_embeddings


def read(name: str) -> tuple[list[np.ndarray], np.ndarray]:
    lines = (Path(__file__).parent / "support" / name).read_text("utf-8").splitlines()[1:]
    texts_a, texts_b, labels = np.array([line.split("\t") for line in lines], object).T
    return [texts_a, texts_b], (labels == "duplicate").astype(int)


tokenizer, vectors = load_embeddings()
re2 = RE2.from_preset("base", tokenizer=tokenizer, num_outputs=2, embeddings_initializer=vectors)
texts = [keras.Input((), dtype="string") for _ in "ab"]
model = keras.Model(texts, re2([tokenizer(text) for text in texts]))
loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
model.compile(keras.optimizers.Adam(0.002, global_clipnorm=5), loss, metrics=["accuracy"])
model.fit(*read("train.tsv"), batch_size=64, epochs=5, verbose=2)

folder = Path("runs/plain_keras")
folder.mkdir(parents=True, exist_ok=True)
model.save(folder / "re2.keras")

model = keras.saving.load_model(folder / "re2.keras")
print(model.evaluate(*read("test.tsv"), return_dict=True, verbose=0))
matcher, versions = Matcher.from_keras(model, labels=["different", "duplicate"]), folder / "serving"
matcher.export(versions if versions.exists() else versions / "1")  # each run adds a version
