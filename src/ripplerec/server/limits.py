"""The most that one request may ask for. Files, the CLI and Python take more."""

MAX_BODY_BYTES = 2**21
MAX_URL_BYTES = 2**14
MAX_K = 1_000
MAX_IDS = 10_000  # in a history, and in dislikes, exclude or only
MAX_USERS = 1_000  # in a batch
MAX_LISTED = 100_000  # users × k
MAX_ROWS = 10_000  # events, pairs, items or users in one body
MAX_FIELDS = 100  # over the rows of a body, and names in columns, max_per or attributes
MAX_ID_LENGTH = 1_000
MAX_TEXT_LENGTH = 20_000
MAX_WAITING = 1_000  # reads, and writes, that a worker lets queue
