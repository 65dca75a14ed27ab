"""Text in, answer out. Only the methods that need TensorFlow import it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, get_args

import numpy as np

from re2_keras.config import LayoutName, MetricName, StrategyName, TaskName
from re2_keras.data.pair import ReadOptions, Reference, Source, TextReference, name_of, unzip_texts
from re2_keras.data.texts import candidate_texts, texts_to_score
from re2_keras.errors import UsageError
from re2_keras.model_folder.files import EnginePrecision, ExportFormat, Precision
from re2_keras.model_folder.stored_model import StoredModel, read_model
from re2_keras.results import Explanation, Match, Ranked, rank_with
from re2_keras.runtime import Runtime, explain_pair
from re2_keras.text.counts import count_blank_pairs, say_blank_pairs, say_what_is_lost
from re2_keras.utils.console import muted, shown
from re2_keras.utils.files import PathLike
from re2_keras.utils.install import may_need_full_install
from re2_keras.utils.processes import check_not_forked

if TYPE_CHECKING:
    import keras

    from re2_keras.inference.trained_model import TrainedModel
    from re2_keras.text.tokenizer import Tokenizer
    from re2_keras.training.options import TrainingOptions

# Made once, since making it is a measurable part of the time that one pair takes.
_PLAIN = ReadOptions()


class Matcher:
    """A trained model with its tokenizer and labels. Get one from `train` or `load`.

    It answers on the native engine, without TensorFlow, unless the model is ESIM or has layers of
    your own. It can be pickled, and shared by threads.

    Example:
        ```python
        matcher = Matcher.train("train.tsv", validation="dev.tsv")
        matcher.predict([("How do I reset my PIN?", "I forgot my PIN")])
        matcher.save("model")
        ```
    """

    def __init__(self, model: "TrainedModel | StoredModel") -> None:
        self._runtime = (
            Runtime(model) if isinstance(model, StoredModel) else Runtime.from_keras(model)
        )

    @property
    def _trained(self) -> "TrainedModel":
        return self._runtime.trained

    @classmethod
    def _after_training(cls, trained: "TrainedModel", options: "TrainingOptions") -> Self:
        matcher = cls(trained)
        matcher._runtime.is_shared = bool(options.callbacks)  # each was handed the model
        return matcher

    @classmethod
    @may_need_full_install()
    def train(
        cls,
        data: Source,
        *,
        validation: Source | None = None,
        init: PathLike | None = None,
        preset: str | None = None,
        config: PathLike | Mapping[str, Any] | None = None,
        task: TaskName | None = None,
        symmetric: bool = False,
        embeddings: PathLike | None = None,
        positive_label: str | None = None,
        epochs: int | None = None,
        max_steps: int | None = None,
        seed: int | None = None,
        metric: MetricName | None = None,
        layout: LayoutName | None = None,
        tune: int | None = None,
        space: PathLike | Mapping[str, Any] | None = None,
        text_a: TextReference | None = None,
        text_b: TextReference | None = None,
        label: Reference | None = None,
        group: Reference | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        split: str | None = None,
        sheet: str | None = None,
        minus_one: str | None = None,
        strategy: StrategyName = "auto",
        tpu: str | None = None,
        checkpoints: PathLike | None = None,
        tensorboard: PathLike | None = None,
        verbose: bool = True,
        callbacks: "Sequence[keras.callbacks.Callback] | None" = None,
    ) -> Self:
        """Trains on a file, a table or rows: `(a, b, label)`, `(text, intent)` or another layout.

        The arguments are the options of `re2 train`.
        Without `validation`, a tenth of `data` is held back for early stopping. Without
        `checkpoints`, none are written. In a cluster, every worker gets the same model.

        Args:
            data: A path, a DataFrame or other table, or an iterable of rows.
            validation: The pairs that choose the best weights. None of them is trained on.
            init: A model to fine-tune, as `load` takes it. By default, a pretrained one.
            preset: Trains from scratch with these settings, such as `"base"`.
            config: Settings that override the preset's, as a YAML file or a dict.
            task: `"classification"`, `"regression"` or `"ranking"`. By default the labels decide.
            symmetric: Makes the two texts' order not matter.
            embeddings: Trains from scratch on these vectors, as `load_embeddings` takes them, or
                with `"none"` learns them.
            positive_label: The label whose probability is the score.
            epochs: The most passes over the data. By default their number follows its size.
            max_steps: Trains for this many batches, in place of `epochs`.
            seed: The same seed repeats a run on a CPU.
            metric: What the model is chosen by, such as `"f1"`.
            layout: What a row holds, such as `"pairs"` or `"intents"`. By default it is inferred.
            tune: Trains with this many settings, and keeps the best.
            space: The values for `tune` to try: like `config`, with a list for each setting.
            text_a, text_b, label, group: Columns, by name or by position from 1. A text may be a
                list of columns to join. By default they are inferred.
            encoding, header, sheet: A file's encoding, whether its first row names the columns,
                and a workbook's sheet. By default they are detected.
            split: The rows to take of a file that marks its splits, or `"all"`.
            minus_one: Whether the label -1 is a `"class"` or means `"unlabelled"`.
            strategy: `"auto"`, `"one-device"`, `"mirrored"`, `"multi-worker"` or `"tpu"`.
            tpu: The TPU's address, which is `"local"` on a TPU VM.
            checkpoints: A folder from which the same call resumes after an interruption.
            tensorboard: A folder for TensorBoard's logs.
            verbose: Shows messages and progress on standard error. With `False`, the messages
                go only to the logger `re2_keras`.
            callbacks: Keras callbacks. After each check on the dev split, their logs have
                `loss`, `val_loss` and the task's metrics, such as `val_accuracy`.

        Example:
            ```python
            matcher = Matcher.train("train.tsv", config={"training": {"batch_size": 32}})
            print(matcher.dev_metrics)
            ```
        """
        from re2_keras.training.options import TrainingOptions
        from re2_keras.training.train import train

        check_not_forked()
        options = TrainingOptions(
            data,
            validation=validation,
            init=init,
            preset=preset,
            config=config,
            task=task,
            symmetric=symmetric,
            embeddings=embeddings,
            positive_label=positive_label,
            epochs=epochs,
            max_steps=max_steps,
            seed=seed,
            metric=metric,
            layout=layout,
            tune=tune,
            space=space,
            text_a=text_a,
            text_b=text_b,
            label=label,
            group=group,
            encoding=encoding,
            header=header,
            split=split,
            sheet=sheet,
            minus_one=minus_one,
            strategy=strategy,
            tpu=tpu,
            checkpoints=checkpoints,
            tensorboard=tensorboard,
            callbacks=callbacks or (),
        )
        with shown() if verbose else muted():
            return cls._after_training(train(options), options)

    @classmethod
    @may_need_full_install()
    def distill(
        cls,
        data: Source | None = None,
        *,
        teacher: PathLike | None = None,
        scores: Source | None = None,
        score_columns: Sequence[str] = (),
        label_map: Mapping[str, str] | None = None,
        unlabelled: Source | None = None,
        texts: PathLike | Iterable[str] | None = None,
        exclude: Source | None = None,
        shared_answers: bool = False,
        pairs: int | None = None,
        passes: int | None = None,
        **options: Any,
    ) -> Self:
        """Learns from a teacher's scores for many pairs, and then from the labels of `data`.

        Args:
            data: As in `train`. If it has no labels, or is left out, the teacher gives them.
            teacher: A cross-encoder's name on Hugging Face, or its folder.
            scores: In place of `teacher`: pairs with the scores of any other.
            score_columns: The column of those scores, or one for each of the teacher's labels.
            label_map: From the teacher's labels to yours, where their names differ.
            unlabelled: More pairs, without labels, or a list of files of them.
            texts: More single texts, or a file with one on each line.
            exclude: Pairs to keep out, such as your test set, or a list of files of them. The
                teacher sees none of their texts.
            shared_answers: Says that the second texts are a fixed set, and so are not held out.
            pairs: How many new pairs to make. By default, three for each that you have.
            passes: How many times to go over the scored pairs.
            **options: Those of `train`. `callbacks` follow only the stage that learns the labels.

        Example:
            ```python
            teacher = "cross-encoder/ms-marco-MiniLM-L6-v2"
            matcher = Matcher.distill("train.tsv", teacher=teacher, exclude="test.tsv")
            ```
        """
        from re2_keras.distill.distill import distill
        from re2_keras.distill.options import DistillOptions
        from re2_keras.distill.sources import TransferSources
        from re2_keras.distill.unlabelled import NO_PAIRS, read_for_distillation
        from re2_keras.training.options import TrainingOptions

        check_not_forked()
        singles = [] if texts is None else [_rereadable(texts)]
        sources = TransferSources(
            _listed(unlabelled), singles, _listed(exclude), pairs, shared_answers
        )
        distill_options = DistillOptions(
            sources, teacher, _rereadable(scores), score_columns, label_map or {}, passes
        )
        verbose, callbacks = options.pop("verbose", True), options.pop("callbacks", None)
        given = NO_PAIRS if data is None else _rereadable(data)
        training = TrainingOptions(given, callbacks=callbacks or (), **options)
        with shown() if verbose else muted():
            trained = distill(training, distill_options, read_for_distillation(training))
        return cls._after_training(trained, training)

    @classmethod
    def load(cls, folder: PathLike, *, precision: EnginePrecision | None = None) -> Self:
        """Loads a folder that `save` wrote, a pretrained model's name, or `hf://owner/name`.

        Only the last needs a network. No code is run from any of them.

        Args:
            folder: A path, a name such as `"rerank-en"` or `"rerank-en@1"`, or an address.
            precision: That of the pairs' scores, in place of the model's own; `save` keeps it.
                `"int8"` is faster, and `"float32"` gives exactly the Keras model's scores.

        Example:
            ```python
            Matcher.load("similarity-en").predict([("I forgot my PIN", "How do I reset my PIN?")])
            ```
        """
        matcher = cls(read_model(folder).in_precision(precision))
        matcher._runtime.prepare()
        return matcher

    @classmethod
    @may_need_full_install()
    def from_keras(
        cls,
        model: "keras.Model",
        tokenizer: "Tokenizer | None" = None,
        *,
        labels: Sequence[Any] | None = None,
        positive_label: Any = None,
        score_range: tuple[float, float] | None = None,
    ) -> Self:
        """Takes a model that you trained with Keras. Its scores stay as they are, uncalibrated.

        Args:
            model: `RE2`, ESIM or a functional model of your own, from two texts or their ids to
                `[batch, outputs]`. The outputs are logits, unless a softmax or sigmoid ends it.
            tokenizer: What made the ids. A model that takes strings has its own.
            labels: The classes' names, in the order of the outputs. One output may have two.
            positive_label: The class whose probability is the score.
            score_range: For one output and no `labels`: the scores that 0 and 1 stand for.

        Example:
            ```python
            matcher = Matcher.from_keras(model, tokenizer, labels=["different", "same"])
            matcher.export("serving/re2/1")
            ```
        """
        from re2_keras.inference.from_keras import from_keras

        check_not_forked()
        return cls(from_keras(model, tokenizer, labels, positive_label, score_range))

    @property
    def model(self) -> "keras.Model":
        """The `RE2` (or ESIM) inside, from `tokenizer`'s ids to logits before calibration.

        The answers follow any change to its weights. Looking for one costs each later call some
        milliseconds, so for speed, `save` the matcher and `load` it again.

        Example:
            ```python
            logits = matcher.model([matcher.tokenizer(texts_a), matcher.tokenizer(texts_b)])
            ```
        """
        model = self._trained.model
        self._runtime.is_shared = True
        return model

    @property
    def tokenizer(self) -> "Tokenizer":
        """The `Tokenizer` that makes the ids for `model`."""
        return self._trained.tokenizer

    @property
    def dev_metrics(self) -> dict[str, float]:
        """The metrics on the dev split, which chose the model and so flatters it."""
        return dict(self._runtime.details.dev_metrics)

    def predict(
        self,
        pairs: Source,
        *,
        text_a: TextReference | None = None,
        text_b: TextReference | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        sheet: str | None = None,
    ) -> list[Match]:
        """Returns one `Match` for each `(a, b)`, or for each row of a file or a table, in order.

        Args:
            pairs: A path, a table, or an iterable of rows.
            text_a, text_b: Each text's column, or a list of columns to join. By default, those
                that the model was trained on, or else they are inferred.
            encoding, header, sheet: As in `train`.

        Example:
            ```python
            [match] = matcher.predict([("How do I reset my PIN?", "I forgot my PIN")])
            print(match.label, match.score)
            ```
        """
        is_plain = text_a is text_b is encoding is header is sheet is None
        options = (
            _PLAIN
            if is_plain
            else ReadOptions(text_a, text_b, encoding=encoding, header=header, sheet=sheet)
        )
        texts = texts_to_score(pairs, options, self._runtime.details.columns)
        predictor = self._runtime.predictor
        matches, counts = predictor.matches(*texts)
        say_what_is_lost(counts, predictor.max_length, predictor.query_length)
        say_blank_pairs(count_blank_pairs(*texts))
        return matches

    def rank(self, query: str, candidates: Iterable[str], top_k: int | None = None) -> list[Ranked]:
        """Returns the best `top_k` candidates, or all, from the highest score down.

        Each has a `span`, the part of its text that answers, and says whether it was `truncated`.

        Args:
            query: The first text of each pair.
            candidates: The second texts, as a sequence or a table of one column.
            top_k: How many to return.

        Example:
            ```python
            [best] = matcher.rank("I forgot my PIN", ["Order a card", "Reset a PIN"], top_k=1)
            print(best.index, best.score)
            ```
        """
        texts = candidate_texts(candidates, self._runtime.details.columns)
        return rank_with(self.predict, query, texts, top_k)

    def embed(self, texts: Iterable[str]) -> np.ndarray:
        """Returns `float32[N, D]`: a vector of length 1 for each text, so a product is a cosine.

        The pretrained models have vectors, and so does any other with a `vector_size`.

        Args:
            texts: `N` texts, as a sequence or a table of one column.

        Example:
            ```python
            first, second = matcher.embed(["I lost my card", "My card is missing"])
            print(first @ second)
            ```
        """
        listed = candidate_texts(texts, self._runtime.details.columns, name="texts")
        predictor = self._runtime.predictor
        vectors, counts = predictor.embed(listed)
        say_what_is_lost(counts, predictor.max_length)
        return vectors

    def explain(self, text_a: str, text_b: str) -> Explanation:
        """Returns the match, and the weights with which each token attended to the other text.

        Args:
            text_a, text_b: The two texts.

        Example:
            ```python
            why = matcher.explain("I lost my card", "My card is missing")
            print(dict(zip(why.tokens_b, why.alignment_a[1])))  # what "lost" attended to
            ```
        """
        unzip_texts([(text_a, text_b)])
        return explain_pair(self._runtime.predictor, text_a, text_b)

    def evaluate(
        self,
        data: Source,
        *,
        text_a: TextReference | None = None,
        text_b: TextReference | None = None,
        label: Reference | None = None,
        group: Reference | None = None,
        encoding: str | None = None,
        header: bool | None = None,
        split: str | None = None,
        sheet: str | None = None,
        minus_one: str | None = None,
        report: PathLike | None = None,
    ) -> dict[str, float]:
        """Returns the task's metrics on labelled pairs, such as `{"accuracy": 0.86, ...}`.

        The main metric's count, its interval and the word-overlap baseline are logged. Of the
        model's own training file, only the pairs that were held back are measured.

        Args:
            data: A path, a table, or an iterable of labelled rows.
            text_a, text_b, label, group: Columns. By default, those that the model was trained on.
            encoding, header, sheet, minus_one: As in `train`.
            split: The rows to take of a file that marks its splits; by default its test rows.
                `"all"` takes every row, even one that the model was trained on.
            report: A file for a page of every metric's interval, charts and mistakes.

        Example:
            ```python
            print(matcher.evaluate("test.tsv", report="report.html")["accuracy"])
            ```
        """
        from re2_keras.data.layouts.splits import read_pairs_to_judge
        from re2_keras.report.evaluate import evaluate_pairs

        options = ReadOptions(
            text_a, text_b, label, group, encoding, header, split, sheet=sheet, minus_one=minus_one
        )
        details = self._runtime.details
        pairs = read_pairs_to_judge(data, options, details.columns, details.config.layout)
        return evaluate_pairs(self._runtime, pairs, name_of(data), report, split).metrics

    def save(self, folder: PathLike) -> None:
        """Writes all that the model needs. An earlier model there stays whole until this one is.

        Args:
            folder: A new or empty folder, or an earlier model's. It gets no training pair and no
                local path. A vocabulary that was learned from the pairs has their repeated words.

        Example:
            ```python
            matcher.save("model")
            ```
        """
        self._runtime.save(folder)

    @may_need_full_install()
    def export(
        self,
        folder: PathLike,
        *,
        format: ExportFormat = "saved-model",
        precision: Precision = "float32",
    ) -> Path:
        """Writes a SavedModel for `re2 serve` or TF Serving, and returns its folder.

        Args:
            folder: A new version, such as `serving/re2/1`. Given a folder that holds versions,
                this takes the next number. A version is never replaced.
            format: `"onnx"` writes `model.onnx` and `tokenizer.json` instead.
            precision: `"bfloat16"` makes the SavedModel of a wide model faster, on a CPU that
                has it.

        Example:
            ```python
            matcher.export("serving/re2/1")
            matcher.export("onnx", format="onnx")
            ```
        """
        from re2_keras.export.onnx import export_onnx
        from re2_keras.export.place import place_for_export
        from re2_keras.export.saved_model import export_saved_model
        from re2_keras.layers.common import one_of

        one_of("precision", precision, get_args(Precision))
        if one_of("format", format, get_args(ExportFormat)) == "saved-model":
            folder = place_for_export(folder)
            export_saved_model(self._trained, folder, precision)
        elif precision == "float32":
            export_onnx(self._trained, folder)
        else:
            raise UsageError("ONNX Runtime has no bfloat16 on CPUs. Leave out --precision.")
        return Path(folder)


def _listed(source: Source | None) -> list[Source]:
    if isinstance(source, list | tuple) and all(isinstance(s, str | os.PathLike) for s in source):
        return list(source)
    return [] if source is None else [_rereadable(source)]


def _rereadable(source: Any) -> Any:
    return list(source) if isinstance(source, Iterator) else source
