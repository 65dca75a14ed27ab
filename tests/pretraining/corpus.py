"""A tiny corpus."""

from itertools import product

ANIMALS = ["cat", "dog", "horse", "eagle", "salmon", "rabbit", "tiger", "whale"]
PLACES = ["garden", "river", "forest", "market", "harbour"]
ANSWERS = [
    (
        f"Where does the {animal} sleep?",
        f"The {animal} sleeps near the {place} during most of the night.",
    )
    for animal, place in zip(ANIMALS, PLACES * 2, strict=False)
]


def write_corpus(folder):
    both = list(product(ANIMALS, PLACES))
    files = {
        "texts/en/short.txt": [f"We saw 2 {animal}s in the {place}" for animal, place in both],
        "texts/en/long.txt": [
            f"The {place} {animal} is an animal that people often see on their way to work."
            for animal, place in both
        ],
        "pairs/en/sleep.answers.tsv": ["\t".join(pair) for pair in ANSWERS],
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(lines))
    return folder
