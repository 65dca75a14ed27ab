"""What the embedded server allows. Whoever passes a limit is told which."""

MAX_REQUEST_BYTES = 64 * 2**20
# One that holds no texts, such as for the model's status.
MAX_BARE_REQUEST_BYTES = 4 * 2**10
# Parsing makes an object of each, so their number and not their bytes decides what it takes.
MAX_REQUEST_VALUES = 2**20
# One string of a JSON body. No pretrained model reads more than a quarter of this.
MAX_JSON_TEXT_BYTES = 16 * 2**20
# A shape alone can ask for any number of rows.
MAX_ROWS = 65_536
# For `explain` and `search_top_k`, whose answers are as wide as their widest row.
MAX_PADDED_ROWS = 256
# A query is repeated for each document, or compared with each entry.
MAX_QUERY_BYTES = 256 * 2**10

# The numbers and texts in a reply: 8,192 vectors of 256, say.
MAX_REPLY_VALUES = 2**21
MAX_REPLY_TEXT_BYTES = 32 * 2**20
# In both of an answer's alignments, which are padded to the request's longest texts.
MAX_ALIGNMENT_WEIGHTS = 2**21

# Requests that wait among others of about their size.
QUEUE = 128
# Uploads, requests that wait or run, and replies that are not yet read, on both ports together.
MAX_HELD_BYTES = 256 * 2**20
MAX_CONNECTIONS = 1000
# gRPC's health watches and reflection streams, on one connection.
MAX_STANDING_CALLS = 16
# Uploads and replies that are on their way.
MAX_TRANSFERS = 4096
# How long one of those may stand still, and how slowly it may go on average after that long.
STALL_SECONDS = 30
MIN_BYTES_A_SECOND = 16 * 2**10

# Over HTTP. A gRPC call brings its own deadline, and its connection stays for the next.
ANSWER_SECONDS = 30
IDLE_SECONDS = 75
