"""A task that a tiny model learns in seconds: do two texts name the same thing?"""

import random
from contextlib import contextmanager, suppress

THINGS = ["card", "parcel", "refund", "password", "invoice", "coupon", "wallet", "address"]
FRAMES = ["where is my {}", "help with the {} please", "{} problem", "i have lost our new {} today"]
HARD_PAIRS = [
    ("How do I reset my PIN?", "I forgot my PIN"),
    ("where is my card " * 125, "My card has not come"),
    ("", "My card has not come"),
    ("", ""),
    ("怎么reset我的iPhone密码？", "密码"),
]
TINY = {
    "embeddings": "none",
    "model": {"embedding_dim": 16, "hidden_size": 16, "encoder_layers": 1, "dropout": 0.0},
    "training": {"epochs": 6, "batch_size": 16, "learning_rate": 0.01},
}
# For tests of the training loop and not of the model: its graphs are the quickest to trace.
BARE = TINY | {"model": TINY["model"] | {"fusion": "simple", "soft_match": False}}
WITH_WINDOW = TINY | {"model": TINY["model"] | {"window": 16}}


def toy_rows(count, seed=0):
    choose = random.Random(seed)
    rows = []
    for index in range(count):
        first, other = choose.sample(THINGS, 2)
        same = index % 2 == 0
        text_a = choose.choice(FRAMES).format(first) + " now" * choose.randrange(3)
        text_b = "so " * choose.randrange(3) + choose.choice(FRAMES).format(
            first if same else other
        )
        rows.append((text_a, text_b, "same" if same else "different"))
    return rows


def scored_rows(count, seed=0):
    """The same pairs on a scale of 10 to 50."""
    noise = random.Random(seed)
    return [
        (a, b, round((45 if label == "same" else 15) + noise.uniform(-5, 5), 1))
        for a, b, label in toy_rows(count, seed)
    ]


def ranking_rows(queries, seed=0):
    """Five candidates a query, the right one always first, as real files often have it."""
    choose = random.Random(seed)
    rows = []
    for number in range(queries):
        things = choose.sample(THINGS, 5)
        query = f"{choose.choice(FRAMES).format(things[0])} {seed} {number}"
        rows += [(query, f"about your {thing}", int(thing == things[0])) for thing in things]
    return rows


def passage_rows(queries, seed=0):
    """The same, with each candidate after up to 330 other tokens."""
    choose = random.Random(seed)
    return [
        (query, "and so on " * choose.choice([0, 10, 110]) + candidate, label)
        for query, candidate, label in ranking_rows(queries, seed)
    ]


def intent_rows(each):
    """Up to 20 texts for each thing, which is their intent."""
    openings = ["", "hello, ", "quick question: ", "sorry, ", "once again "]
    frames = [opening + frame for frame in FRAMES for opening in openings]
    choose = random.Random(0)
    return [(frame.format(t), t) for t in THINGS for frame in choose.sample(frames, each)]


def write_tsv(path, rows, header=("text_a", "text_b", "label")):
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in [header, *rows]), "utf-8")
    return path


def untrained(rows, config=TINY):
    """A bundle that is ready to fit, and the rows as its pairs."""
    from re2_keras.config import resolve_config
    from re2_keras.data.pair import Pair
    from re2_keras.data.training_data import for_task
    from re2_keras.training.prepare import prepare

    settings = resolve_config(config)
    pairs = list(for_task((Pair(a, b, str(label)) for a, b, label in rows), settings.task))
    return prepare(settings, pairs, [], None), pairs


@contextmanager
def until_the_first_step():
    """Gives callbacks that end the block as training begins, before any graph is traced."""
    import keras

    class Begun(Exception):
        pass

    def leave(logs):
        raise Begun

    with suppress(Begun):
        yield [keras.callbacks.LambdaCallback(on_train_begin=leave)]
        raise AssertionError("Training never began.")
