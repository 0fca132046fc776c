"""What a client may ask of the server. docs/server.md states each limit."""

MAX_UPLOAD_BYTES = 25 << 20  # as in OpenAI's API
MAX_JSON_BYTES = 256 << 10
MAX_MESSAGE_BYTES = 1 << 20  # on a WebSocket
MAX_AUDIO_SECONDS = 600  # of an upload or a stream
MAX_TAKE_SECONDS = 30
MAX_TEXT_LENGTH = 10_000  # characters to correct, over all the hypotheses, or to search for
MAX_SYLLABLES_LENGTH = 500  # characters
MAX_ALTERNATIVES = 5

MAX_REQUESTS = 32  # in progress at once
MAX_STREAMS = 16
MAX_BODY_SECONDS = 120  # for a request's body to arrive
MAX_IDLE_SECONDS = 30  # between a stream's messages
MAX_OPEN_SECONDS = 900  # for a stream that sends its audio slowly

MIN_SAMPLE_RATE = 8_000
MAX_SAMPLE_RATE = 192_000
