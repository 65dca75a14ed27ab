"""The embedded server: TF Serving's protocols and the rerank routes."""

from re2_serving.extra import require_server_packages

require_server_packages()
