"""RE2's layers in a model of your own: a normalised encoder, and one more feature in the head."""

import keras
import numpy as np

from re2_keras import Tokenizer
from re2_keras.layers import Alignment, Encoder, Fusion, Pooling, Prediction

texts_a = ["I lost my card", "Where is my parcel?", "I lost my card", "Where is my parcel?"]
texts_b = ["My card is gone", "My parcel is late", "My parcel is late", "My card is gone"]
same_customer = np.array([[1.0], [0.0], [0.0], [1.0]])
labels = np.array([1, 1, 0, 0])
tokenizer = Tokenizer.learn(texts_a + texts_b)

keras.utils.set_random_seed(0)
ids = [keras.Input((None,), dtype="int32") for _ in range(2)]
extra = keras.Input((1,))
embed = keras.layers.Embedding(tokenizer.vocabulary_size, 32, mask_zero=True)
encode = Encoder(32, kernel_size=5)
normalise = keras.layers.LayerNormalization()
fuse, pool = Fusion(32), Pooling()

a, b = (normalise(encode(embed(text))) for text in ids)
a_aligned, b_aligned = Alignment(32)([a, b])
vectors = [pool(fuse([a, a_aligned])), pool(fuse([b, b_aligned]))]
features = keras.layers.concatenate([Prediction(num_outputs=8)(vectors), extra])
model = keras.Model([*ids, extra], keras.layers.Dense(1, activation="sigmoid")(features))

inputs = [tokenizer(texts_a), tokenizer(texts_b), same_customer]
model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
model.fit(inputs, labels, epochs=60, verbose=0)
for a, b, [score] in zip(texts_a, texts_b, model.predict(inputs, verbose=0), strict=True):
    print(f"{score:.2f} {a} | {b}")
