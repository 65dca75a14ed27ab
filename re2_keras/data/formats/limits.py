"""How much the reader takes. Each limit is far above real use, and docs/data.md states it."""

MAX_FIELD_CHARACTERS = 1_000_000
MAX_LINE_CHARACTERS = 10_000_000
MAX_COLUMNS = 16_384
MAX_JSON_DEPTH = 100
MAX_SHEET_ROWS = 1_048_576

# A packed file may grow to the larger of these. Ordinary text grows 3 to 20 times.
MAX_UNPACKED_BYTES = 250_000_000
MAX_UNPACKED_RATIO = 100
