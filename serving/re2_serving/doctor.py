"""What `re2 doctor` finds out about a server."""

from collections.abc import Iterator

from re2_keras.doctor import Finding, Targets, attempt

_SECONDS = 10


def serving_findings(targets: Targets) -> Iterator[Finding]:
    if targets.address is not None:
        yield attempt("server", _ask, targets.address, targets.name)


def _ask(address: str, name: str) -> str:
    from re2_serving import Client

    with Client(address, name=name, timeout=_SECONDS, retries=0) as client:
        client.predict([("a", "b")])
    return f"{address} answers for the model {name!r}."
