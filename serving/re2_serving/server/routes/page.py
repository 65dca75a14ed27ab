"""The page at `/`: one file, which holds nothing of the model and may load nothing else."""

import base64
import hashlib
import re
from importlib.resources import files


def read_page() -> tuple[bytes, dict[str, str]]:
    """Returns it with its headers, which let a browser run only its own script and style."""
    page = (files(__package__) / "templates/page.html").read_text("utf-8").encode()
    script, style = (_digest(page, tag) for tag in (b"script", b"style"))
    policy = (
        f"default-src 'none'; script-src '{script}'; style-src '{style}'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return page, {"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": policy}


def _digest(page: bytes, tag: bytes) -> str:
    [content] = re.findall(b"<%b>(.*?)</%b>" % (tag, tag), page, re.DOTALL)
    return f"sha256-{base64.b64encode(hashlib.sha256(content).digest()).decode()}"
