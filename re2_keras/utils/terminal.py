"""Where messages are shown. It stands apart since `rich` is slow to import, and seldom needed."""

from rich.console import Console

# Users' text passes through here, so nothing in it may be read as markup.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
