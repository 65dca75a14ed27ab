"""Finds the model that is being served.

TFX's resolver asks ML Metadata for the last blessed model. That misses a rollback, and finds
nothing, so that the gate has no baseline, once the metadata has moved or been lost.
"""

from typing import ClassVar

from tfx.dsl.components.base import base_component, base_executor, executor_spec
from tfx.orchestration.portable.data_types import ExecutionInfo
from tfx.types import Channel, ComponentSpec, standard_artifacts
from tfx.types.component_spec import ChannelParameter, ExecutionParameter

from re2_keras.config import Settings
from re2_pipeline.components.base import (
    Artifacts,
    CacheKeyDriver,
    Properties,
    export_uri,
    matcher_uri,
)
from re2_pipeline.root.folder import Root
from re2_pipeline.root.releases import Release, release_in_service, withdrawn_releases
from re2_pipeline.storage import copy_folder, write_record


class Served(Settings):
    """Without a release, the artifact has no model."""

    release: Release | None
    withdrawn: list[Release]


class Executor(base_executor.BaseExecutor):
    def Do(self, input_dict: Artifacts, output_dict: Artifacts, properties: Properties) -> None:
        root, uri = Root(properties["root"]), output_dict["model"][0].uri
        if release := release_in_service(root):
            copy_folder(root.models / str(release.version), matcher_uri(uri))
            copy_folder(root.export_of(release.version), export_uri(uri))
        write_record(uri, Served(release=release, withdrawn=withdrawn_releases(root)))


class Driver(CacheKeyDriver):
    def cache_key(self, execution: ExecutionInfo) -> object:
        release = release_in_service(Root(execution.exec_properties["root"]))
        return release and (release.version, release.digest)


class Spec(ComponentSpec):
    PARAMETERS: ClassVar = {"root": ExecutionParameter(type=str)}
    INPUTS: ClassVar[dict[str, ChannelParameter]] = {}
    OUTPUTS: ClassVar = {"model": ChannelParameter(type=standard_artifacts.Model)}


class Resolver(base_component.BaseComponent):
    SPEC_CLASS = Spec
    EXECUTOR_SPEC = executor_spec.ExecutorClassSpec(Executor)
    DRIVER_CLASS = Driver

    def __init__(self, root: Root) -> None:
        model = Channel(type=standard_artifacts.Model)
        super().__init__(spec=Spec(root=str(root.path), model=model))
