"""What the user sees while a model trains."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich import progress

from re2_core.console import console, shows_progress
from re2_core.history import Checkpoint


@contextmanager
def progress_bar(total: int) -> Iterator[Callable[[int], None]]:
    """Yields a function that moves the bar to so many examples."""
    with progress.Progress(
        progress.TextColumn("Training"),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
        disable=not shows_progress(),
    ) as bar:
        task = bar.add_task("", total=total)
        yield lambda examples: bar.update(task, completed=examples)


def describe_checkpoint(checkpoint: Checkpoint, epochs: int | None, metric: str) -> str:
    of_all = f"/{epochs}" if epochs else ""
    line = f"epoch {checkpoint.epoch:.3g}{of_all}  loss {checkpoint.train_loss:.4f}"
    if checkpoint.dev_metric is None:
        return line
    return f"{line}  dev loss {checkpoint.dev_loss:.4f}  dev {metric} {checkpoint.dev_metric:.4f}"
