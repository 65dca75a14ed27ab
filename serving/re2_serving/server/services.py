"""TF Serving's services, which either protocol answers from the model in service."""

from typing import Any

import grpc

from re2_serving.server import protocol
from re2_serving.server.access import Access
from re2_serving.server.metrics import Metrics
from re2_serving.server.servable import Servable
from re2_serving.server.status import Caller, StatusError, invalid_argument, not_found
from re2_serving.server.versions import SingleModel, VersionedModel

_SIGNATURES_FIELD = "signature_def"


class Services:
    """Each method takes TF Serving's request, and returns its response or raises `StatusError`."""

    def __init__(
        self, name: str, model: SingleModel | VersionedModel, access: Access, metrics: Metrics
    ) -> None:
        self.name, self._model, self.access, self.metrics = name, model, access, metrics

    @property
    def servable(self) -> Servable:
        servable = self._model.current
        # A model was there at the start, and an index has followed it.
        if objection := self.access.objection_to(servable):
            raise StatusError(grpc.StatusCode.PERMISSION_DENIED, objection)
        return servable

    def predict(self, request: Any, caller: Caller) -> Any:
        response = self.find_servable(request.model_spec).predict(request, caller)
        dimensions = request.inputs[next(iter(request.inputs))].tensor_shape.dim
        self.metrics.count_rows(dimensions[0].size if dimensions else 1)
        return response

    def metadata(self, request: Any) -> Any:
        if set(request.metadata_field) != {_SIGNATURES_FIELD}:
            raise invalid_argument(f"metadata_field must be [{_SIGNATURES_FIELD!r}].")
        servable = self.find_servable(request.model_spec)
        response = protocol.GetModelMetadataResponse(
            model_spec={"name": self.name, "version": {"value": servable.version}}
        )
        signatures = protocol.SignatureDefMap(signature_def=servable.signatures)
        response.metadata[_SIGNATURES_FIELD].Pack(signatures)
        return response

    def status(self, request: Any) -> Any:
        if not request.HasField("model_spec"):
            raise invalid_argument("model_spec must name a model.")
        spec = request.model_spec
        self._check_name(spec)
        current, ended = self._model.history()
        versions = sorted([current, *ended], reverse=True)
        if spec.HasField("version"):
            if spec.version.value not in versions:
                raise not_found(f"This server has not seen version {spec.version.value}.")
            versions = [spec.version.value]
        response = protocol.GetModelStatusResponse()
        for version in versions:
            reason = ended.get(version)
            response.model_version_status.add(
                version=version,
                state="AVAILABLE" if version == current else "END",
                status={"error_code": "UNKNOWN", "error_message": reason} if reason else {},
            )
        return response

    def find_servable(self, spec: Any) -> Servable:
        if not spec.name:
            raise invalid_argument("model_spec must name a model.")
        if spec.version_label:
            raise invalid_argument(f"No version has the label {spec.version_label!r}.")
        self._check_name(spec)
        servable = self.servable
        if spec.HasField("version") and spec.version.value != servable.version:
            raise not_found(f"Version {servable.version} is in service, not {spec.version.value}.")
        return servable

    def _check_name(self, spec: Any) -> None:
        if spec.name != self.name:
            raise not_found(f"The model served here is {self.name!r}, not {spec.name!r}.")
