"""`re2 pipeline compile` and `submit`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from re2_keras.cli import options
from re2_keras.cli.options import with_groups
from re2_keras.data.writer import to_json
from re2_keras.errors import UsageError
from re2_keras.utils.console import say
from re2_keras.utils.imports import import_tensorflow
from re2_pipeline.cli import options as pipeline_options
from re2_pipeline.environment import managed

if TYPE_CHECKING:
    from re2_pipeline.runners.parameters import Pods, RunParameters
    from re2_pipeline.settings import PipelineSettings

_KUBEFLOW_ONLY = ("volume", "mount", "metadata_secret", "retries", "node_selector")


@dataclass(frozen=True)
class ClusterOptions:
    image: Annotated[str, Option(metavar="NAME", help="The image of pipeline/Dockerfile.")]
    volume: Annotated[
        str | None, Option(metavar="CLAIM", help="The volume that pods share. Default: re2.")
    ] = None
    mount: Annotated[
        str | None, Option(metavar="DIR", help="Where pods see it. Default: /mnt/re2.")
    ] = None
    metadata_secret: Annotated[
        str | None,
        Option(metavar="NAME", help="The Secret with MySQL's `password`. Default: re2-metadata."),
    ] = None
    retries: Annotated[
        int | None, Option(metavar="N", help="For a pod that fails or is evicted. Default: 2.")
    ] = None
    trainer_image: Annotated[
        str | None, Option(metavar="NAME", help="Another image for the Trainer, as for a GPU.")
    ] = None
    gpus: Annotated[int | None, Option(metavar="N", help="GPUs for the Trainer.")] = None
    tpus: Annotated[int | None, Option(metavar="N", help="TPU chips for the Trainer.")] = None
    accelerator: Annotated[
        str | None,
        Option(
            metavar="TYPE",
            help="Their type on Vertex, such as NVIDIA_L4. On Kubeflow, their resource's name, "
            "if it is not nvidia.com/gpu or google.com/tpu.",
        ),
    ] = None
    cpus: Annotated[float | None, Option(metavar="N", help="Cores for the Trainer.")] = None
    memory: Annotated[int | None, Option(metavar="GB", help="Memory for the Trainer.")] = None
    node_selector: Annotated[
        list[str] | None,
        Option(metavar="LABEL=VALUE", help="Of the Trainer's machine. Repeatable."),
    ] = None

    def pods(self) -> "Pods":
        from re2_keras.config import validated
        from re2_pipeline.runners.parameters import Pods

        given = {name: value for name, value in vars(self).items() if value is not None}
        return validated(Pods, given)


@with_groups
def compile(
    pairs: pipeline_options.Pairs,
    root: pipeline_options.RootFolder,
    cluster: ClusterOptions,
    splits: pipeline_options.Splits,
    gate_flags: pipeline_options.GateFlags,
    run_flags: pipeline_options.RunFlags,
    training: options.Training,
    hardware: options.Hardware,
    reading: options.Reading,
    runner: Annotated[Literal["kubeflow", "vertex"], Option(help="What runs it.")] = "kubeflow",
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="The YAML file to write.")
    ] = Path("pipeline.yaml"),
) -> None:
    """Write the pipeline for a cluster. Paths are the pods', except --config and --space."""
    managed.run_where_tfx_is()

    from re2_pipeline.root.folder import Root, parse_address
    from re2_pipeline.runners.parameters import check_locations, check_model_location

    check_model_location(run_flags.init)
    # Kubeflow's pods read the model's settings. For Vertex, they are compiled in.
    flags = run_flags if runner == "vertex" else replace(run_flags, init=None)
    settings = pipeline_options.pipeline_settings(
        pairs, splits, gate_flags, flags, training, hardware, reading
    )
    pods = cluster.pods()
    settings = settings.model_copy(update={"devices": pods.devices_for(settings.devices)})
    check_locations({"data": pairs, "validation": splits.validation, "gate": splits.gate})
    if (vectors := settings.config.embeddings).startswith(".") or Path(vectors).exists():
        check_locations({"embeddings": vectors})
    if settings.metadata is not None:
        parse_address(settings.metadata)
    if output.suffix not in (".yaml", ".yml"):
        raise UsageError(f"The name of {output} must end in .yaml.")

    if runner == "vertex":
        _check_for_vertex(settings, root, pods)
        import_tensorflow()
        from re2_pipeline.runners.vertex import compile_for_vertex

        compile_for_vertex(settings, Root(root), pods, output)
        say(f"Wrote {output}, for Vertex AI's PipelineJob.")
    else:
        _check_for_kubeflow(settings, root, pods)
        defaults = _run_parameters(pairs, splits, gate_flags, run_flags, training)
        import_tensorflow()
        from re2_pipeline.runners.kubeflow import compile_for_kubeflow

        compile_for_kubeflow(settings, defaults, Root(root), pods, output)
        say(f"Wrote {output}. To run it: re2 pipeline submit {output} --host URL")


def _run_parameters(
    pairs: str,
    splits: pipeline_options.Splits,
    gate_flags: pipeline_options.GateFlags,
    run_flags: pipeline_options.RunFlags,
    training: options.Training,
) -> "RunParameters":
    """The options as given, not resolved, so that a run can put another preset under them."""
    from re2_pipeline.runners.parameters import RunParameters, on_one_line

    files = {"config": training.config, "space": training.space}
    others: dict[str, object] = {name: file and on_one_line(file) for name, file in files.items()}
    others |= {name: vars(run_flags)[name] for name in ("init", "warm_start")}
    others["data"] = pairs
    return RunParameters.of(vars(splits) | vars(gate_flags) | vars(training) | others)


def _check_for_kubeflow(settings: "PipelineSettings", root: Path, pods: "Pods") -> None:
    folders = {"--root": root}
    if settings.artifacts and "://" not in settings.artifacts:
        folders["--artifacts"] = Path(settings.artifacts)
    for flag, folder in folders.items():
        if ".." in folder.parts or not folder.is_relative_to(pods.mount):
            raise UsageError(
                f"{flag} must be on the volume that the pods share, as in {pods.mount}/root. "
                "--mount says where that is."
            )


def _check_for_vertex(settings: "PipelineSettings", root: Path, pods: "Pods") -> None:
    given = pods.model_fields_set | settings.model_dump(exclude_none=True).keys()
    if unusable := [name for name in (*_KUBEFLOW_ONLY, "metadata") if name in given]:
        raise UsageError(f"--{unusable[0].replace('_', '-')} is for Kubeflow, not for Vertex.")
    if pods.accelerators and not pods.accelerator:
        raise UsageError("Vertex needs the type too, such as --accelerator NVIDIA_L4.")
    # Any other folder is lost with its pod, unless the user has had an NFS share mounted there.
    if not (root.is_relative_to("/gcs") or (root.is_absolute() and settings.artifacts)):
        raise UsageError("On Vertex --root is in a bucket, as in /gcs/BUCKET/re2.")


def submit(
    file: Annotated[Path, Argument(metavar="FILE", help="What `re2 pipeline compile` wrote.")],
    host: Annotated[str, Option(metavar="URL", help="The address of Kubeflow Pipelines.")],
    changes: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="A run parameter, such as seed=1. Repeatable."),
    ] = None,
    cron: Annotated[
        str | None,
        Option(
            metavar="SCHEDULE",
            help="Repeat it, as '0 3 * * *' does. Replaces the schedule with this --name.",
        ),
    ] = None,
    name: Annotated[str, Option("--name", metavar="NAME", help="What the UI calls it.")] = "re2",
    experiment: Annotated[str, Option(metavar="NAME", help="Made if it is new.")] = "re2",
    namespace: Annotated[
        str | None, Option(metavar="NAME", help="Your profile, where Kubeflow has several.")
    ] = None,
    service_account: Annotated[str | None, Option(metavar="NAME", help="For the pods.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Send a run to Kubeflow. A token, if it needs one, is read from RE2_KUBEFLOW_TOKEN."""
    managed.run_where_tfx_is()

    from re2_pipeline.runners.submit import Destination, submit_run

    destination = Destination(host, namespace, experiment, service_account)
    submitted = submit_run(file, destination, name, dict(map(_change, changes or ())), cron)
    say(f"{'Started' if cron is None else 'Scheduled'}: {submitted.url}")
    if submitted.replaced:
        say(f"It replaces the earlier schedule named {name!r}. To have two, give each a --name.")
    if as_json:
        print(to_json({"id": submitted.id, "url": submitted.url}))


def _change(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise UsageError(f"--set takes NAME=VALUE, as in --set epochs=3, not {text!r}.")
    return name.replace("-", "_"), value
