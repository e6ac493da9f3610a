"""The four calls that memory needs of a corpus, with retries, pacing and plain errors.

They block, and are meant for worker threads: the SDK takes seconds to import, and its async client is tied
to one event loop.
"""

import itertools
import os
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import tenacity
from google.auth.credentials import Credentials
from google.genai import types
from pydantic import ValidationError

from ..backends.google_errors import status_of, translate
from ..model.errors import BackendError, ConfigurationError, MemoryServiceError
from ..runtime.process import require

T = TypeVar("T")

PAGE = 100
"""The most files in a page, ids in a query and chunks in a reply that the service is trusted to allow."""
CHUNK_TOKENS = 1_024
OVERLAP_TOKENS = 256
"""The service's defaults. They are sent with each upload, as a body's pieces are sized to them."""

_TIMEOUT_MS = 60_000  # An upload is answered only once it is embedded.
_MANAGEMENT_DEADLINE = 90.0  # Outlasts a minute whose quota is spent.
_RETRIEVAL_DEADLINE = 10.0  # Someone is waiting for an answer.
_DELETION_DEADLINE = 300.0  # The SDK's own.
# Seconds. The pause doubles, as each poll takes a request of the quota.
_POLL_PAUSE, _LONGEST_POLL_PAUSE = 0.25, 4.0
_DESCRIPTION_CHARS = 4_096  # Covers most turns, and keeps a page of a listing under half a megabyte.
_RELEARN = 600.0  # Seconds for which a refusal is taken as a limit on descriptions. It may have been chance.
_WINDOW = 60.0  # Of the quota.
_LONGEST_WAIT = 2 * _WINDOW  # A longer queue is growing, and would only hold ever more threads.
_TRANSIENT = (408, 429, 500, 502, 503, 504)


class RagFile(NamedTuple):
    """`id` is None if the server's reply did not show it. A `failed` file could not be indexed."""

    id: str | None
    name: str
    description: str = ""
    failed: bool = False


class Chunk(NamedTuple):
    """`score` is a distance or a similarity, depending on the corpus's vector database."""

    file: RagFile
    text: str
    score: float


class IdsRefusedError(BackendError):
    """A query named a file that the corpus does not have, or does not have yet."""


class RateLimiter:
    """A sliding window: a burst goes at once, and no minute holds more than the quota."""

    def __init__(self, per_minute: int) -> None:
        self.per_minute = per_minute
        self._slots: deque[float] = deque(maxlen=per_minute)
        self._lock = threading.Lock()

    def wait(self) -> None:
        """Blocks until one more request may go. A queue that is already minutes long refuses it."""
        with self._lock:
            now = time.monotonic()
            slot = max(now, self._slots[0] + _WINDOW) if len(self._slots) == self.per_minute else now
            if slot - now > _LONGEST_WAIT:
                raise BackendError(
                    f"Vertex AI RAG has a queue of over two minutes at {self.per_minute} requests a minute;"
                    " save less often, or have the quota raised and pass requests_per_minute="
                )
            self._slots.append(slot)
        if slot > now:
            time.sleep(slot - now)


class Corpus:
    """A connection to one RAG corpus, given by its `parts_of`. Thread-safe."""

    def __init__(
        self,
        project: str | None,
        location: str | None,
        corpus_id: str,
        credentials: Credentials | None,
        http: types.HttpOptions,
        requests_per_minute: int,
    ) -> None:
        self._sdk = require("agentplatform", extra="vertex")
        require("google.cloud.storage", extra="vertex")
        # Not read with the service's options: ADK's servers build a service before they load the agent's .env.
        project = project or os.environ.get("GOOGLE_CLOUD_PROJECT")
        location = location or os.environ.get("GOOGLE_CLOUD_LOCATION")
        if not project or not location:
            raise ConfigurationError(
                "The corpus's project or location is unknown; pass its full name, pass project= and"
                " location=, or set GOOGLE_CLOUD_PROJECT and GOOGLE_CLOUD_LOCATION"
            )
        # The SDK's own retries would not be paced, and leave out an upload's bytes.
        own = http.model_copy(update={"timeout": http.timeout or _TIMEOUT_MS, "retry_options": None})
        # It has no `close`, and hangs up when it is collected, so holding its `rag` is not enough.
        self._client = self._sdk.Client(
            project=project, location=location, credentials=credentials, http_options=own
        )
        self._rag, self._http = self._client.rag, http
        self._name = f"projects/{project}/locations/{location}/ragCorpora/{corpus_id}"
        self.limiter = RateLimiter(requests_per_minute)
        self._longest_accepted = 0
        self._lower_limit = (_DESCRIPTION_CHARS, 0.0)  # On descriptions, and until when it holds.

    def files(self) -> Iterator[list[RagFile]]:
        """Every file of the corpus, page by page."""
        config = {"page_size": PAGE, "page_token": None}
        while True:
            page = self._call(lambda: self._rag.list_files(name=self._name, config=config), requests=1)
            yield [_rag_file(file) for file in page.rag_files or ()]
            if not page.next_page_token:
                return
            config["page_token"] = page.next_page_token

    def upload(self, name: str, body: str) -> RagFile:
        """Stores a file, with the start of its body as its description, which a listing returns.

        If a reply is lost the file is sent again, so the corpus may hold it twice.
        """
        limit, until = self._lower_limit
        description = body[: limit if time.time() < until else _DESCRIPTION_CHARS]
        try:
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder, "memory.txt")
                path.write_bytes(body.encode())
                try:
                    file = self._upload(name, path, description)
                    self._longest_accepted = max(self._longest_accepted, len(description))
                    return file
                except BackendError as error:
                    if status_of(error.__cause__) != 400 or not description:
                        raise
                # The limit on a description is not published, so it is learned.
                file = self._upload(name, path, "")
        except OSError as error:
            raise BackendError("An upload needs a temporary file; set TMPDIR to a writable folder") from error
        if len(description) > self._longest_accepted:
            self._lower_limit = (max(len(description) // 2, self._longest_accepted), time.time() + _RELEARN)
        return file

    def delete(self, file_id: str) -> None:
        """Returns once a file is gone, which it may already be."""
        rag, name = self._rag, f"{self._name}/ragFiles/{file_id}"
        try:
            # The public call always polls, and then every 10 s. It serves if the SDK renames its two steps.
            if not (hasattr(rag, "_delete_file") and hasattr(rag, "_get_corpus_operation")):
                self._call(lambda: rag.delete_file(name=name), requests=2)
                return
            operation = self._call(lambda: rag._delete_file(name=name), requests=1)  # noqa: SLF001
            poll = partial(rag._get_corpus_operation, operation_name=operation.name)  # noqa: SLF001
            waited = pause = 0.0
            while not operation.done and waited < _DELETION_DEADLINE:
                time.sleep(pause)
                operation = self._call(poll, requests=1)
                waited += pause
                pause = min(waited + _POLL_PAUSE, _LONGEST_POLL_PAUSE)
        except ConfigurationError as error:
            if status_of(error.__cause__) != 404:
                raise
            return
        if operation.error or not operation.done:
            raise BackendError("Vertex AI RAG did not finish deleting a file, which stays hidden; call again")

    def retrieve(
        self, query: str, file_ids: Sequence[str] | None, *, top_k: int = PAGE, threshold: float = 10
    ) -> list[Chunk]:
        """The nearest chunks, best first, of up to `PAGE` files or, with `None`, of everyone's."""
        if file_ids is not None and not file_ids:
            return []  # On the wire an empty list is no list, which means the whole corpus.
        store = {"rag_resources": [{"rag_corpus": self._name, "rag_file_ids": file_ids}]}
        config = {"top_k": top_k, "filter": {"vector_distance_threshold": threshold}}
        asked = {"text": query, "rag_retrieval_config": config}
        try:
            reply = self._call(
                lambda: self._rag.retrieve_contexts(vertex_rag_store=store, query=asked), requests=0
            )
        except MemoryServiceError as error:
            if file_ids and status_of(error.__cause__) in (400, 404):
                raise IdsRefusedError(str(error)) from error.__cause__
            raise
        # Older releases of google-genai have no `file_id`. The next listing then supplies it.
        return [
            Chunk(
                RagFile(_bare(getattr(each.chunk, "file_id", None)), name), each.text or "", each.score or 0
            )
            for each in (reply.contexts and reply.contexts.contexts) or ()
            if (name := each.source_display_name)
        ]

    def _upload(self, name: str, path: Path, description: str) -> RagFile:
        chunking = {"fixed_length_chunking": {"chunk_size": CHUNK_TOKENS, "chunk_overlap": OVERLAP_TOKENS}}
        config = {"rag_file_transformation_config": {"rag_file_chunking_config": chunking}}
        extra_body = {"ragFile": {"description": description}} if description else None

        def send() -> RagFile:
            # The SDK changes these options, so each attempt has its own.
            http = types.HttpOptions(extra_body=extra_body, base_url=self._http.base_url)
            try:
                file = self._rag.upload_file(
                    corpus_name=self._name,
                    path=str(path),
                    display_name=name,
                    upload_rag_file_config=config,
                    request_config=self._sdk.types.UploadRagFileRequestConfig(http_options=http),
                )
            except ValidationError as error:
                if error.title != "RagFile":
                    raise
                return RagFile(None, name)  # Stored, but the reply has a field that is newer than the SDK.
            # An error inside a 200 reply reaches us as a file with no name.
            if not file.name or _rag_file(file).failed:
                raise BackendError(
                    "Vertex AI RAG could not index an upload; check the quota of the corpus's embedding"
                    " model, and try again"
                )
            return RagFile(_bare(file.name), name)

        return self._call(send, requests=1)

    def _call(self, send: Callable[[], T], *, requests: int) -> T:
        """`requests` is what one attempt takes of the data-management quota."""
        options = self._http.retry_options or types.HttpRetryOptions()
        statuses = options.http_status_codes or _TRANSIENT
        stop: tenacity.stop.stop_base = tenacity.stop_before_delay(
            _MANAGEMENT_DEADLINE if requests else _RETRIEVAL_DEADLINE
        )
        if options.attempts is not None:
            stop |= tenacity.stop_after_attempt(options.attempts)
        refusals = itertools.count()

        def may_pass(error: BaseException) -> bool:
            # The service now and then answers a sound request with a 400, so the first one is not believed.
            status = status_of(error)
            return status in statuses or _is_cut(error) or (status == 400 and next(refusals) == 0)

        retrying = tenacity.Retrying(
            stop=stop,
            wait=tenacity.wait_random_exponential(
                multiplier=1 if options.initial_delay is None else options.initial_delay,
                max=20 if options.max_delay is None else options.max_delay,
            ),
            retry=tenacity.retry_if_exception(may_pass),
            reraise=True,
        )

        def attempt() -> T:
            for _ in range(requests):
                self.limiter.wait()
            return send()

        try:
            return retrying(attempt)
        except MemoryServiceError:
            raise
        except Exception as error:
            raise translate(
                error,
                service=f"The RAG corpus {self._name}",
                denied="enable aiplatform.googleapis.com, and grant the caller roles/aiplatform.user",
                missing="create it, or check its id, project and location",
            ) from error


def parts_of(name: object) -> tuple[str | None, str | None, str]:
    """The project, location and id in a corpus's name."""
    parts = name.split("/") if isinstance(name, str) else []
    if all(part and quote(part, safe=":") == part and part.strip(".") for part in parts):
        match parts:
            case [corpus]:
                return None, None, corpus
            case ["projects", project, "locations", location, "ragCorpora", corpus] if "." not in location:
                return project, location, corpus
    raise ConfigurationError(
        'rag_corpus does not name a corpus; pass its id, or "projects/{project}/locations/{location}/ragCorpora/{id}"'
    )


def _is_cut(error: BaseException) -> bool:
    """By name, as httpx, httpx2 and google-auth each have their own, and the SDK may use any."""
    return any(base.__name__ == "TransportError" for base in type(error).__mro__)


def _bare(name: str | None) -> str | None:
    return name.rpartition("/")[2] if name else None


def _rag_file(file: Any) -> RagFile:
    failed = bool(file.file_status and file.file_status.state == "ERROR")
    return RagFile(_bare(file.name), file.display_name or "", file.description or "", failed)
