"""What `re2 doctor` finds out about TFX and Kubeflow Pipelines."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from re2_keras.doctor import Finding, Targets, attempt
from re2_keras.errors import RE2Error, ServerError, UsageError
from re2_keras.utils.install import FULL, distribution
from re2_pipeline.environment import managed
from re2_pipeline.environment.venv import check_system

_SECONDS = 10
# An install can succeed where its compiled parts do not load, as on too old a glibc.
_LOAD_TFX = "import ml_metadata, tfx.version; print(tfx.version.__version__)"


def pipeline_findings(targets: Targets) -> Iterator[Finding]:
    yield attempt("TFX", _tfx)
    if targets.kubeflow is not None:
        yield attempt("Kubeflow", _kubeflow, targets.kubeflow)


def _tfx() -> str:
    if (python := managed.python_with_tfx()) is None:
        if distribution().name != FULL:
            raise UsageError("The pipeline needs the full install, which has TensorFlow.")
        try:
            check_system()
        except RE2Error as obstacle:
            raise UsageError(f"Not installed. {obstacle}") from None
        raise UsageError("Not installed. `re2 pipeline setup` installs it.")
    loaded = subprocess.run([python, "-P", "-c", _LOAD_TFX], capture_output=True, text=True)
    if loaded.returncode:
        cause = loaded.stderr.strip().rpartition("\n")[2] or f"exit status {loaded.returncode}"
        raise UsageError(
            f"It does not load in {python} ({cause:.300}). Install re2-keras without the "
            "`pipeline` extra, and run `re2 pipeline setup`."
        )
    return f"{loaded.stdout.strip()}, in {python}"


def _kubeflow(url: str) -> str:
    from re2_pipeline.runners.parameters import OLDEST_KUBEFLOW
    from re2_pipeline.runners.submit import checked_host

    host = checked_host(url)
    health = _health(host)
    # The API and the UI in front of it each have their own names.
    if health.get("apiServerReady") is False:
        raise ServerError(f"The UI at {host} cannot reach the API of Kubeflow Pipelines.")
    version = str(health.get("tag_name") or health.get("apiServerTagName"))
    if not (release := _release(version)):
        return f"{host} answers, but names no release. It must be {OLDEST_KUBEFLOW} or later."
    if release < _release(OLDEST_KUBEFLOW):
        raise ServerError(f"{host} is at {version}. Upgrade it to {OLDEST_KUBEFLOW} or later.")
    return f"Kubeflow Pipelines {version}, at {host}"


def _release(version: str) -> tuple[int, ...]:
    numbers = re.match(r"v?(\d+)\.(\d+)", version)
    return tuple(map(int, numbers.groups())) if numbers else ()


def _health(host: str) -> dict[str, object]:
    """Without KFP's client, which comes only with TFX, and drops the release from the answer."""
    from re2_pipeline.runners.submit import TOKEN_VARIABLE, not_kubeflow

    request = Request(f"{host}/apis/v2beta1/healthz")
    if token := os.getenv(TOKEN_VARIABLE, "").strip():
        request.add_unredirected_header("Authorization", f"Bearer {token}")
    try:
        with urlopen(request, timeout=_SECONDS) as response:
            return dict(json.load(response))
    except HTTPError as error:
        raise not_kubeflow(f"{host}, with status {error.code},") from None
    except (OSError, HTTPException) as error:
        cause = getattr(error, "reason", error)
        raise ServerError(f"Cannot reach Kubeflow Pipelines at {host}: {cause}") from None
    except (TypeError, ValueError):
        raise not_kubeflow(host) from None
