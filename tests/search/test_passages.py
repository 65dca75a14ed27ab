"""An index of passages."""

import json
import math
import pickle
import random

import pytest

from re2_keras import Index
from re2_keras.errors import DataError, UsageError
from re2_keras.search import searcher
from re2_keras.search.bm25 import BM25, terms_of
from re2_keras.search.comparer import Comparer, reranker_for
from re2_keras.search.passages import PassageSearcher
from re2_serving import Client
from re2_serving.server.embedded import EmbeddedServer

FILES = {
    "cards.md": "# Cards\n\n## Lost cards\n\nOur branches open at nine. Freeze a stolen card in "
    "the app at once.\n\n## Fees\n\nA gold card costs five pounds a month.\n",
    "help/pin.html": "<h1>Your PIN</h1>\n<p>To reset it, visit any cash machine.</p>",
    "transfers.txt": "Money that is sent abroad arrives within three working days.\n",
}
_random = random.Random(0)
WORDS = ["".join(_random.choices("abcdfghijklmnop", k=4)) for _ in range(300)]
LONG = [" ".join(_random.sample(WORDS, 32)) for _ in range(120)]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    return folder


def has_passages(index):
    return isinstance(index._stored.searcher, PassageSearcher)


@pytest.fixture
def manual(tmp_path):
    return write(tmp_path / "manual", FILES)


@pytest.fixture
def beir(tmp_path):
    def lines(texts):
        return "".join(json.dumps({"_id": id, "text": text}) + "\n" for id, text in texts.items())

    corpus = {"a": "red apples", "b": "red cars are fast cars", "c": "green tea"}
    qrels = "query-id\tcorpus-id\tscore\n"
    files = {"corpus.jsonl": lines(corpus), "queries.jsonl": lines({"1": "red apple", "2": "tea"})}
    files |= {"qrels/test.tsv": qrels + "1\ta\t1\n1\tb\t2\n1\tc\t0\n1\tgone\t1\n"}
    return write(tmp_path / "beir", files | {"qrels/dev.tsv": qrels + "2\tc\t1\n"})


def test_terms_are_stems_and_chinese_characters_with_their_pairs():
    assert terms_of("How do I reset the Ｃafés' max_length?") == ["reset", "cafe", "max", "length"]
    assert terms_of("改密码，PIN") == ["改", "密", "码", "改密", "密码", "pin"]


def test_bm25_follows_its_formula():
    bm25 = BM25.empty().extended(["cars car red", "red", "tea", "?"])
    idf = {count: math.log(5 / (count + 0.5)) for count in range(3)}

    def weight(times, length):
        return times / (times + 1.5 * (0.25 + 0.75 * length / 1.25))

    scores = [idf[1] * weight(2, 3) + idf[2] * weight(1, 3), idf[2] * weight(1, 1), 0, 0]
    shares = [score / sum(idf.values()) for score in scores]
    assert bm25.shares("red car unseen") == pytest.approx(shares, abs=1e-6)
    assert not bm25.shares("the").any()


def test_the_pretrained_model_finds_the_section_or_no_match(manual):
    index = Index.build(manual)
    result = index.search("what do I do if my card was stolen?")
    assert result.label == "cards.md:5"
    assert result.hits[0].fields == {"path": "cards.md", "heading": "Lost cards", "line": 5}
    assert result.hits[0].text[slice(*result.hits[0].span)].startswith("Freeze a stolen card")
    assert index.search("reset PIN").label == "help/pin.html:2"
    assert index.search("who wrote the ninth symphony").label is None

    index.add([{"id": "again", "text": FILES["transfers.txt"]}])
    [cluster] = index.duplicates()
    assert [hit.fields.get("path") for hit in cluster] == ["transfers.txt", None]


def test_the_language_is_that_of_most_of_the_text():
    english, chinese = "Type the word into the box. " * 9, "请运行 `git commit --amend` 命令。"
    assert reranker_for([english, chinese, "Привет"]).manifest.name.startswith("rerank-en")
    assert reranker_for([english, *[chinese] * 9]).manifest.name.startswith("rerank-zh")


def test_long_texts_are_passages_unless_they_are_examples_of_a_label(small):
    assert has_passages(Index.build(LONG[:4]))
    assert not has_passages(Index.build([text[:50] for text in LONG[:4]]))
    assert not has_passages(Index.build(list(zip(LONG, "aabb", strict=False))))
    assert not has_passages(Index.build(LONG[:4], model=small))


def test_it_can_be_changed_saved_and_pickled(manual, small, tmp_path):
    index = Index.build(manual, model=small)
    more = write(tmp_path / "more", {"loans.md": "# Loans\nBorrow up to a thousand pounds."})
    assert index.add(more / "loans.md") == ["loans.md:2"]
    with pytest.raises(DataError, match=r"'loans\.md:2'"):
        index.add(more)
    index.remove("transfers.txt:1")
    index.save(tmp_path / "index")

    (manual / "transfers.txt").unlink()
    (more / "loans.md").rename(manual / "loans.md")
    expected = Index.build(manual, model=small).search("loans abroad")
    assert expected.hits[0].fields["heading"] == "Loans"
    for other in (index, Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))):
        hits = other.search("loans abroad").hits
        assert [(h.id, h.fields) for h in hits] == [(h.id, h.fields) for h in expected.hits]
        assert [h.score for h in hits] == pytest.approx([h.score for h in expected.hits], abs=1e-5)
    index.remove([hit.id for hit in expected.hits])
    assert index.search("loans").hits == []


def test_a_large_one_has_a_graph_and_finds_the_same(small, tmp_path, monkeypatch):
    folder = write(tmp_path / "many", {"a.md": "".join(f"# A\n{text}\n" for text in LONG)})
    queries = [text[:40] for text in LONG[::10]]
    exact = [result.hits[0] for result in Index.build(folder, model=small).search_many(queries)]
    monkeypatch.setattr(searcher, "EXACT_UP_TO", 100)
    Index.build(folder, model=small).save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    assert index._stored.searcher.graph
    found = [result.hits[0] for result in index.search_many(queries)]
    assert [hit.text for hit in found] == [hit.text for hit in exact] == LONG[::10]


def test_indexing_again_keeps_a_threshold_that_was_set(re2, manual, small_dir):
    arguments = "index", manual, "-o", manual / "index", "--model", small_dir
    re2(*arguments, "--threshold", 0.7)
    re2(*arguments)
    assert Index.load(manual / "index").threshold == 0.7


def test_indexing_again_encodes_only_what_changed(re2, manual, small, small_dir, monkeypatch):
    arguments = "index", manual, "-o", manual / "index", "--model", small_dir
    re2(*arguments)
    (manual / "transfers.txt").unlink()
    write(manual, {"cards.md": "\n" + FILES["cards.md"].replace("five", "six")})
    expected = Index.build(manual, model=small).search("gold card fees")

    encoded, vectors = [], Comparer.vectors
    monkeypatch.setattr(Comparer, "vectors", lambda s, t: encoded.extend(t) or vectors(s, t))
    assert "unchanged: 2. New: 1. Gone: 2." in re2(*arguments).err
    assert encoded == ["Cards\nFees\nA gold card costs six pounds a month."]
    assert Index.load(manual / "index").search("gold card fees") == expected
    printed = re2("search", manual / "index", "gold card fees").out.splitlines()
    assert printed[1].split()[1:] == ["cards.md:10", "Fees"]
    assert printed[2].strip() == "A gold card costs six pounds a month."
    re2("search", manual / "index", "gold card fees", "-o", table := manual.parent / "hits.csv")
    assert table.read_text("utf-8-sig").rstrip().endswith(",cards.md,Fees,10")

    encoded.clear()
    re2(*arguments[:4])
    assert len(encoded) == 3


def test_it_is_served_with_its_fields_and_is_not_exported(re2, manual, small, tmp_path):
    index = Index.build(manual, model=small)
    index.save(tmp_path / "index")
    with EmbeddedServer(tmp_path / "index", port=0) as server, Client(server.address) as client:
        served = client.search("reset PIN", top_k=9).hits
    own = index.search("reset PIN", top_k=9).hits
    assert [(h.id, h.fields, h.span) for h in served] == [(h.id, h.fields, h.span) for h in own]

    assert "re2 serve INDEX" in re2("export", tmp_path / "index", tmp_path / "1", fails=True)
    with pytest.raises(UsageError, match="needs a stemmer"):
        index.export(tmp_path / "1")


def test_a_beir_folder_is_indexed_and_evaluated_beside_bm25(re2, beir, index, small_dir, tmp_path):
    re2("index", beir, "-o", tmp_path / "index", "--model", small_dir)
    output = re2("evaluate", tmp_path / "index", beir, "--json", "--report", tmp_path / "r.html")
    metrics, ndcg = json.loads(output.out), (1 + 2 / math.log2(3)) / (2.5 + 1 / math.log2(3))
    assert [metrics["ndcg_at_10"], metrics["bm25_ndcg_at_10"]] == pytest.approx([ndcg] * 2, 1e-3)
    assert metrics["recall_at_10"] == pytest.approx(2 / 3, 1e-3)
    assert "lacks 1 of 3 relevant" in output.err
    assert "BM25 nDCG@10" in (tmp_path / "r.html").read_text()
    assert Index.load(tmp_path / "index").evaluate(beir, split="dev")["ndcg_at_10"] == 1
    with pytest.raises(DataError, match="has none of the documents"):
        index.evaluate(beir)


def test_a_folder_has_no_columns(manual):
    with pytest.raises(UsageError, match="is a folder"):
        Index.build(manual, text="body")
