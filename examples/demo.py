"""The whole road on the support sample: pipeline, server, answers over gRPC, and a search."""

import socket
import subprocess
import sys
from pathlib import Path

from re2_keras import Index
from re2_keras.audit.word_overlap import word_overlap_score
from re2_keras.data.reader import PairReader
from re2_serving import Client

SAMPLE = Path(__file__).parent / "support"
RE2 = [sys.executable, "-m", "re2_keras"]
QUERIES = ["Where has my parcel got to?", "I got billed two times", "Who painted the Mona Lisa?"]


def run_pipeline(root: Path) -> None:
    held_out = ["--validation", SAMPLE / "dev.tsv", "--gate", SAMPLE / "gate.tsv"]
    command = [*RE2, "pipeline", "run", SAMPLE / "train.tsv", *held_out, "--root", root]
    if status := subprocess.run(command).returncode:
        sys.exit(status)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def show_answers(client: Client) -> None:
    train, test = (list(PairReader(SAMPLE / name)) for name in ("train.tsv", "test.tsv"))
    answers = list(zip(test, client.predict(test), strict=True))
    print("\nThe first answers over gRPC, on phrasings that the model has never seen:")
    for pair, match in answers[:6]:
        mark = "right" if match.label == pair.label else "WRONG"
        print(f"  {match.score:.2f} {match.label} ({mark}): {pair.text_a} | {pair.text_b}")
    accuracy = sum(match.label == pair.label for pair, match in answers) / len(answers)
    print(f"\nAccuracy on the {len(test)} model-labelled test pairs:")
    print(f"  RE2           {accuracy:.1%}")
    print(f"  word overlap  {word_overlap_score('classification', train, test)['accuracy']:.1%}")


def show_search(folder: Path) -> None:
    index = Index.build(SAMPLE / "faq.tsv")
    index.save(folder)
    print(f"\nA search among the FAQ's {len(index)} entries, with the pretrained model:")
    for result in index.search_many(QUERIES, top_k=1):
        [hit] = result.hits
        print(f"  {result.query} -> {result.label or 'no match'} ({hit.score:.2f}: {hit.text})")
    print(f'Try your own: .venv/bin/re2 search {folder} "How do I cancel my order?"')


def main(root: Path) -> None:
    run_pipeline(root)
    port = free_port()
    server = subprocess.Popen([*RE2, "serve", root / "serving" / "re2", "--port", str(port)])
    try:
        with Client(f"127.0.0.1:{port}") as client:
            client.wait_until_ready(120)
            show_answers(client)
    finally:
        server.terminate()
        server.wait()
    show_search(root.with_name(f"{root.name}-faq"))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
