"""Sends a compiled pipeline to Kubeflow Pipelines, to run now or on a schedule."""

import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import yaml

from re2_keras.errors import ServerError, UsageError
from re2_pipeline.runners.parameters import FOR_TUNER, RunParameters, check_model_location
from re2_pipeline.settings import Data, PipelineSettings

TOKEN_VARIABLE = "RE2_KUBEFLOW_TOKEN"


@dataclass(frozen=True)
class Destination:
    host: str
    namespace: str | None
    experiment: str
    service_account: str | None


@dataclass(frozen=True)
class Submitted:
    """`replaced` has the ids of the schedules that this one took the place of."""

    id: str
    url: str
    replaced: tuple[str, ...] = ()


def submit_run(
    file: Path, to: Destination, name: str, changes: Mapping[str, str], cron: str | None
) -> Submitted:
    spec, defaults = _read_spec(file)
    parameters = RunParameters.of(defaults | dict(changes))
    if missing := sorted(changes.keys() - defaults.keys()):
        how = " with --tune" if missing[0] in FOR_TUNER else ""
        raise UsageError(f"{file} has no run parameter {missing[0]!r}. Compile it again{how}.")
    # Finds a mistake now, and not in a pod tonight. Only a pod may be able to read `init`.
    check_model_location(parameters.init)
    parameters = parameters.model_copy(update={"init": ""})
    parameters.applied_to(PipelineSettings(data=Data(train=parameters.data)))
    schedule = None if cron is None else _with_seconds(cron)
    host = checked_host(to.host)
    with _client(host, to.namespace) as client:
        experiment = client.create_experiment(to.experiment, namespace=to.namespace)
        if not experiment.experiment_id:
            raise not_kubeflow(host)
        job = {
            "experiment_id": experiment.experiment_id,
            "job_name": name,
            "pipeline_package_path": str(file),
            "params": dict(changes),
            "service_account": to.service_account,
        }
        if schedule is None:
            run = client.run_pipeline(**job).run_id
            return Submitted(run, f"{host}/#/runs/details/{run}")
        earlier = tuple(_schedules_like(spec, name, experiment.experiment_id, client))
        # Runs that were missed would all train on today's data.
        recurring = client.create_recurring_run(
            **job, cron_expression=schedule, max_concurrency=1, no_catchup=True
        ).recurring_run_id
        # Last, so that a failure never leaves the root without a schedule.
        for schedule_id in earlier:
            client.delete_recurring_run(schedule_id)
        return Submitted(recurring, f"{host}/#/recurringrun/details/{recurring}", earlier)


def _schedules_like(spec: Any, name: str, experiment: str, client: Any) -> Iterator[str]:
    """Those of this name and root. Where Kubeflow does not show the root, the name decides."""
    token, ours = "", _roots_in(spec)
    while True:
        page = client.list_recurring_runs(token, page_size=100, experiment_id=experiment)
        for schedule in page.recurring_runs or ():
            if schedule.display_name == name and _roots_in(schedule.pipeline_spec) <= ours:
                yield schedule.recurring_run_id
        if not (token := page.next_page_token):
            return


def _roots_in(spec: Any) -> set[str]:
    """Every task of ours is told the root."""
    with suppress(KeyError, TypeError, AttributeError):
        tasks = spec.get("pipeline_spec", spec)["root"]["dag"]["tasks"].values()
        return {task["inputs"]["parameters"]["root"]["runtimeValue"]["constant"] for task in tasks}
    return set()


def not_kubeflow(host: str) -> ServerError:
    return ServerError(
        f"{host} did not answer as Kubeflow Pipelines does. If that is a login page, put a token "
        f"in {TOKEN_VARIABLE}. Behind the dashboard, the URL ends in /pipeline."
    )


def _read_spec(file: Path) -> tuple[Any, dict[str, str]]:
    """A compiled pipeline, and its run parameters."""
    if file.suffix not in (".yaml", ".yml"):
        raise UsageError(f"{file} must end in .yaml. `re2 pipeline compile` writes such a file.")
    try:
        spec = next(yaml.safe_load_all(file.read_bytes()))
        if spec["sdkVersion"].startswith("tfx"):
            raise UsageError(f"{file} is for Vertex AI. Compile it with --runner kubeflow.")
        declared = spec["root"]["inputDefinitions"]["parameters"]
        return spec, {name: one.get("defaultValue", "") for name, one in declared.items()}
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.") from None
    except (yaml.YAMLError, StopIteration, KeyError, TypeError, AttributeError):
        raise UsageError(f"{file} is not a pipeline that `re2 pipeline compile` wrote.") from None


def _with_seconds(cron: str) -> str:
    """Kubeflow's first field is seconds, so it would run crontab's `0 3 * * *` every hour."""
    fields = cron.split()
    if len(fields) != 5:
        raise UsageError(
            f"--cron takes minute, hour, day, month and weekday, as in '0 3 * * *', not {cron!r}."
        )
    return " ".join(["0", *fields])


def checked_host(host: str) -> str:
    """Given no host, the client would go looking for a cluster."""
    with suppress(ValueError):
        parts = urlsplit(host)
        is_url = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_url and parts.username is None:
            return host.rstrip("/")
    raise UsageError(
        "--host must be the URL of Kubeflow Pipelines, such as http://localhost:8080, with no "
        f"password in it. A token goes in {TOKEN_VARIABLE}."
    )


@contextmanager
def _client(host: str, namespace: str | None) -> Iterator[Any]:
    import kfp
    from kfp_server_api import ApiException
    from urllib3.exceptions import HTTPError

    class Client(kfp.Client):
        def get_kfp_healthz(self, sleep_duration: int = 0) -> Any:
            """KFP's own retries a wrong token or URL for 25 seconds, and then hides the cause."""
            return self._healthz_api.healthz_service_get_healthz()

    try:
        # The client prints links, which would spoil --json.
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            yield Client(host, namespace=namespace or "", existing_token=os.getenv(TOKEN_VARIABLE))
    except ApiException as error:
        hint = f" Check {TOKEN_VARIABLE} and --namespace." if error.status in (401, 403) else ""
        raise ServerError(f"{host} answered {error.status}: {_message(error)}.{hint}") from None
    except HTTPError as error:
        cause = getattr(error, "reason", error)
        raise ServerError(f"Cannot reach Kubeflow Pipelines at {host}: {cause}") from None


def _message(error: Any) -> str:
    with suppress(ValueError, KeyError, TypeError):
        return str(json.loads(error.body)["message"]).rstrip(".")
    return error.reason
