"""The embedded server: a small stand-in for TF Serving, which speaks its protocols."""

from re2_serving.extra import require_server_packages

require_server_packages()
