"""The pages, read back with an HTML parser."""

import math
import os
import re
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, SubElement

import numpy as np
import pytest

from re2_keras.audit.evidence import Evidence
from re2_keras.data.pair import Pair
from re2_keras.model_folder.history import CurvePoint
from re2_keras.report.alignment import explanation_page, heat_map
from re2_keras.report.chart import Axis
from re2_keras.report.evaluation import Evaluation, evaluation_page
from re2_keras.report.findings import MOST_DOTS
from re2_keras.report.page import is_our_page
from re2_keras.results import Explanation, Match, as_texts
from re2_keras.tasks.classification import Classification
from re2_keras.tasks.intervals import estimate_of
from re2_keras.tasks.ranking import Ranking
from re2_keras.tasks.regression import Regression

MARKUP = "\"'></title></style></svg><b id=x> {{7*7}} &lt;"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.size = len(html.encode())
        self.root = Element("document")
        self._open = [self.root]
        self.feed(html)
        assert self._open == [self.root]

    def handle_starttag(self, tag, attributes):
        element = SubElement(self._open[-1], tag, dict(attributes))
        if tag not in ("meta", "br"):
            self._open.append(element)

    def handle_endtag(self, tag):
        assert self._open.pop().tag == tag

    def handle_data(self, data):
        SubElement(self._open[-1], "data").text = data

    def texts(self, path):
        return [" ".join("".join(found.itertext()).split()) for found in self.root.findall(path)]

    @property
    def text(self):
        return self.texts(".//main")[0]

    @property
    def table(self):
        return [[count_or_text(cell) for cell in row.findall("td")] for row in self.rows]

    @property
    def rows(self):
        return self.root.findall(".//tbody/tr")


def count_or_text(cell):
    text = "".join(cell.itertext())
    return int(text) if text.isdigit() else text


def explain(text_a, text_b, match=None):
    tokens_a, tokens_b = text_a.split(), text_b.split()
    random = np.random.default_rng(0)

    def alignment(rows, columns):
        weights = random.exponential(size=(len(rows), len(columns))) ** 3
        return (weights / weights.sum(axis=1, keepdims=True)).tolist()

    forward, backward = alignment(tokens_a, tokens_b), alignment(tokens_b, tokens_a)
    return Explanation(text_a, text_b, match or Match(0.5), tokens_a, tokens_b, forward, backward)


def class_outputs(classes, probabilities, positive=-1):
    names, probabilities = np.array([name.encode() for name in classes]), np.array(probabilities)
    return {
        "score": probabilities[:, positive],
        "label": names[probabilities.argmax(axis=1)],
        "confidence": probabilities.max(axis=1),
        "probabilities": probabilities,
        "classes": np.broadcast_to(names, probabilities.shape),
    }


def numbered(labels, groups=None):
    groups = groups or [None] * len(labels)
    return [
        Pair(f"a{row}", f"b{row}", *fields)
        for row, fields in enumerate(zip(labels, groups, strict=True))
    ]


def report(pairs=(), outputs=None, metrics=None, history=(), text="test.tsv", ranked=False):
    """With classes in `outputs`, the last is the positive one unless the task ranks."""
    task = Regression(lowest=0, highest=5)
    if outputs and "classes" in outputs:
        classes = as_texts(outputs["classes"][0])
        task = Classification(classes=classes, positive=classes[0 if ranked else -1])
    task = Ranking(pointwise=task) if ranked else task
    estimates = {name: estimate_of(x, (0.1, 0.9), 4) for name, x in (metrics or {}).items()}
    evidence = Evidence(task.main_metric, estimates)
    evaluation = Evaluation(text, task, evidence, history, pairs, outputs or {}, note=text)
    return Page(evaluation_page(evaluation, explain))


def mistakes(page):
    return [
        ["".join(cell.itertext()) for cell in found.iter("dd")]
        for found in page.root.iter("article")
    ]


def test_classes_are_matched_by_key_and_mistakes_come_by_confidence():
    outputs = class_outputs(["No", "Yes"], [[0.4, 0.6], [0.9, 0.1], [0.2, 0.8], [0.3, 0.7]])
    page = report(numbered(["no", "YES ", "yes", "NO"]), outputs, {"accuracy": 0.25, "auc": 0.5})
    assert page.table == [[0, 2, "0.0%"], [1, 1, "50.0%"]]
    assert [(found[0], found[3]) for found in mistakes(page)] == [
        ("a1", "No (90.0%)"),
        ("a3", "Yes (70.0%)"),
        ("a0", "Yes (60.0%)"),
    ]
    assert page.texts(".//dl[@class='tiles']/div") == [
        "Accuracy0.2500 0.100 to 0.900 4 pairs",
        "AUC0.5000 0.100 to 0.900 4 pairs",
    ]
    assert "80.0% sure, 100.0% right of 1" in page.texts(".//circle/title")


def test_the_precision_recall_curve_keeps_equal_scores_together():
    scores = np.array([0.9, 0.7, 0.7, 0.2])
    outputs = class_outputs(["no", "yes"], np.c_[1 - scores, scores])
    page = report(numbered(["yes", "yes", "no", "no"]), outputs)
    assert page.texts(".//g[@class='line first']/circle") == [
        "From 0.900: precision 100.0%, recall 50.0%",
        "From 0.700: precision 66.7%, recall 100.0%",
        "From 0.200: precision 50.0%, recall 100.0%",
    ]
    assert page.texts(".//g[@class='ring neutral']") == ["precision 66.7%, recall 100.0%"]


def test_a_label_that_the_model_lacks_gets_a_row():
    page = report(numbered(["maybe"]), class_outputs(["no", "yes"], [[0.2, 0.8]]))
    assert page.table == [[0, 0, 0, "–"], [0, 0, 0, "–"], [0, 1, 0, "0.0%"]]


def test_a_thousand_classes_are_cut_to_the_commonest():
    classes = [f"class {index}" for index in range(1000)]
    truth = [*[700] * 5, *range(100)]
    chosen = [*truth[:-1], 500]
    page = report(
        numbered([classes[i] for i in truth]), class_outputs(classes, np.eye(1000)[chosen])
    )
    names = page.texts(".//tbody/tr/th")
    assert (len(names), names[0], names[-1]) == (13, "class 700", "988 others")
    assert sum(sum(row[:-1]) for row in page.table) == len(truth)
    assert page.table[-1][-2:] == [89, f"{88 / 89:.1%}"]


def test_a_repeated_mistake_is_shown_once():
    page = report([Pair("a", "b", "no")] * 20, class_outputs(["no", "yes"], [[0.1, 0.9]] * 20))
    assert len(mistakes(page)) == 1
    assert "wrong on 20 of 20" in page.text


def test_regression_samples_its_dots_but_finds_the_largest_errors_among_all():
    truth = np.linspace(0, 5, 3000)
    scores = truth + 0.1
    scores[[5, 2999]] += [2, -4]
    page = report(numbered([str(value) for value in truth]), {"score": scores})
    assert len(page.root.findall(".//g[@class='cloud first']/circle")) == MOST_DOTS
    assert [found[0] for found in mistakes(page)][:2] == ["a2999", "a5"]
    assert len(mistakes(page)) == 8
    assert page.size < 100_000


@pytest.mark.parametrize("with_classes", [True, False])
def test_ranking_shows_the_queries_whose_top_candidate_is_wrong(with_classes):
    scores = np.array([0.9, 0.2, 0.5, 0.5, 0.8, 0.3, 0.1, 0.7, 0.6])
    # The positive class is the commoner one, and is first: only the task can tell.
    good, bad = ("keep", "omit") if with_classes else ("2", "0")
    labels = [good, bad, good, bad, bad, bad, good, good, good]
    groups = ["right"] * 2 + ["tied"] * 2 + ["wrong"] * 3 + ["any order"] * 2
    outputs = class_outputs([good, bad], np.c_[scores, 1 - scores], positive=0)
    page = report(
        numbered(labels, groups), outputs if with_classes else {"score": scores}, ranked=True
    )
    assert [(found[1], found[4], found[6]) for found in mistakes(page)] == [
        ("b4", "b6", "place 3, score 0.100"),
        ("b3", "b2", "place 2, score 0.500"),
    ]
    assert "2 of the 3 queries" in page.text
    assert bool(page.rows) == with_classes


def test_the_kept_checkpoint_has_the_best_metric_and_then_the_lowest_loss():
    dev = [(0.1, 0.7), (0.5, 0.8), (0.4, 0.8), (0.6, 0.8)]
    history = [
        CurvePoint(epoch=epoch, train_loss=1, dev_loss=loss, dev_metric=metric)
        for epoch, (loss, metric) in enumerate(dev, 1)
    ]
    assert report(history=history).texts(".//g[@class='ring neutral']") == ["Epoch 3: 0.8000"]


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"history": [CurvePoint(epoch=1, train_loss=0)]},
        {"history": [CurvePoint.model_construct(epoch=1, train_loss=math.nan)]},
        {"pairs": numbered(["3"]), "outputs": {"score": np.array([3.0])}},
        {"pairs": numbered(["3"]), "outputs": {"score": np.array([math.nan])}},
        {"pairs": numbered(["1e30", "-1e30"]), "outputs": {"score": np.zeros(2, np.float32)}},
        {"pairs": [Pair("", " ", "1")], "outputs": {"score": np.zeros(1)}, "ranked": True},
        {"pairs": numbered(["no"]), "outputs": class_outputs(["no", "yes"], [[1.0, 0.0]])},
    ],
)
def test_little_or_odd_data_still_gives_a_page(parts):
    page = report(**parts)
    values = [value for element in page.root.iter() for value in element.attrib.values()]
    assert not re.search(r"\b(nan|inf|None)\b", " ".join([page.text, *values]))


@pytest.mark.parametrize("ends", [(0, 1), (0.3, 0.3), (-7, 1234), (0.7951, 0.7952), (0, 0)])
def test_an_axis_covers_its_values_with_a_few_distinct_ticks(ends):
    axis = Axis.covering("", ends)
    assert all(-1e-6 <= axis.share(end) <= 1 + 1e-6 for end in ends)
    assert 2 <= len(set(axis.ticks.values())) == len(axis.ticks) <= 8


def pages_about(text):
    classes = [text.encode(errors="replace").decode(), "other"]
    outputs = class_outputs(classes, [[0.9, 0.1], [0.2, 0.8]])
    pairs = [Pair(text, text, "other", "query"), Pair(text, f"{text} too", classes[0], "query")]
    match = Match(0.5, text, 0.5, {text: 0.5})
    return [
        report(pairs, outputs, text=text),
        report(pairs, outputs | {"score": outputs["probabilities"][:, 0]}, text=text, ranked=True),
        Page(explanation_page(explain(text, text, match))),
    ]


def test_markup_in_texts_labels_and_names_stays_text():
    def vocabulary(page):
        return {(element.tag, *element.attrib) for element in page.root.iter()}

    for page, plain in zip(pages_about(MARKUP), pages_about("plain words"), strict=True):
        assert MARKUP in page.text
        assert vocabulary(page) == vocabulary(plain)


def test_characters_that_cannot_be_shown_are_spelt_out():
    for page in pages_about("密码\ud83d\x00\x1b\u202e"):
        assert r"密码\ud83d\x00\x1b\u202e" in page.text


def test_pages_load_and_run_nothing():
    for page in pages_about("plain words"):
        policy = page.root.find(".//meta[@http-equiv='Content-Security-Policy']")
        assert policy.get("content").startswith("default-src 'none';")
        assert not page.root.findall(".//script")
        assert not [
            name for found in page.root.iter() for name in found.attrib if name in ("src", "href")
        ]
        assert not re.search(r"url\(|@import", page.texts(".//style")[0])


def test_a_heat_map_puts_each_weight_in_its_cell():
    drawn = heat_map(["a", "b"], ["x", "y", "z"], [[0, 0, 1], [0.5, 0.5, 0]], 10)
    assert drawn.shades == {0.5: "M0 1h2v1h-2z", 1.0: "M2 0h1v1h-1z"}
    assert drawn.percentages == [(0, 2, 100), (1, 0, 50), (1, 1, 50)]


def test_an_explanation_draws_both_directions():
    page = Page(explanation_page(explain("one two", "甲 乙 丙")))
    assert page.texts(".//g[@class='rows']") == ["one two", "甲 乙 丙"]
    assert page.texts(".//g[@class='columns']") == ["甲 乙 丙", "one two"]


def test_an_empty_text_has_no_heat_map():
    assert "nothing to align" in Page(explanation_page(explain("", "a text"))).text


def test_long_texts_keep_the_pages_small():
    text = " ".join(["word"] * 255 + ["x" * 100_000])
    explanation = Page(explanation_page(explain(text, text)))
    assert len(explanation.root.findall(".//g[@class='rows']/text")) == 2 * 256
    assert explanation.size < 400_000
    page = report([Pair(text, text, "1")], {"score": np.zeros(1)})
    assert "Only the first 48 tokens" in page.text
    assert page.size < 50_000


def test_only_our_own_pages_are_recognised(tmp_path):
    ours, theirs, pipe = tmp_path / "ours.html", tmp_path / "theirs.html", tmp_path / "pipe"
    ours.write_text(explanation_page(explain("a", "b")), "utf-8")
    theirs.write_bytes(b"<title>My notes on re2-keras</title>\xff")
    os.mkfifo(pipe)
    assert is_our_page(ours)
    assert not any(map(is_our_page, [theirs, pipe, tmp_path, tmp_path / "gone.html"]))
