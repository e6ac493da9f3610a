"""Gemini embeddings, from the Gemini API or Vertex AI."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from google import genai
from google.auth.credentials import Credentials
from google.genai import types
from more_itertools import chunked

from ...model.checks import check_positive
from ...model.errors import ConfigurationError
from ...runtime.process import PerProcess
from ..google_errors import translate
from .base import Embedder, Vector
from .replies import unit_vectors
from .threads import EmbedderThreads

_MOST_TEXTS = 100  # The Gemini API's limit for one request. Vertex AI takes one.
_CALLS_AT_ONCE = 8
_TIMEOUT_MS = 30_000
# A 429 is not among these: every text of a repeated batch counts against the quota, so the service rests instead.
_RETRIES = types.HttpRetryOptions(
    attempts=4, initial_delay=0.5, max_delay=4, jitter=0.5, http_status_codes=[408, 500, 502, 503, 504]
)
# gemini-embedding-2 ignores `task_type`, and reads the task from the text.
_PREFIXES = {"RETRIEVAL_QUERY": "task: search result | query: ", "RETRIEVAL_DOCUMENT": "title: none | text: "}


class GeminiEmbedder(Embedder):
    """Embeds with a Gemini model, in its query and document forms. Vectors have length 1.

    Args:
        dimensions: The size of a vector. `None` is the model's full size.
        api_key, vertexai, project, location, credentials, http_options: As for `google.genai.Client`,
            which reads what is left out from the environment at the first call. Unless `http_options`
            says otherwise, a request has 30 seconds, and four attempts on a 5xx.
    """

    batch_size = _MOST_TEXTS
    _runs_on_any_loop = True

    def __init__(
        self,
        model: str = "gemini-embedding-2",
        *,
        dimensions: int | None = 768,
        api_key: str | None = None,
        vertexai: bool | None = None,
        project: str | None = None,
        location: str | None = None,
        credentials: Credentials | None = None,
        http_options: types.HttpOptions | types.HttpOptionsDict | None = None,
    ) -> None:
        if not isinstance(model, str) or not model.strip():
            raise ConfigurationError('model is empty; pass a name such as "gemini-embedding-2"')
        if dimensions is not None:
            check_positive("dimensions", dimensions)
        if vertexai:
            self.batch_size = _CALLS_AT_ONCE
        self._threads = EmbedderThreads(documents=2 * _CALLS_AT_ONCE)
        short_name = model.rpartition("/")[2]
        self.name = f"gemini:{short_name}:{dimensions or 'full'}"
        self._model = model
        self._dimensions = dimensions
        self._prefixed = short_name.startswith("gemini-embedding-2")
        http = types.HttpOptions.model_validate(http_options or {})
        defaults = {"timeout": http.timeout or _TIMEOUT_MS, "retry_options": http.retry_options or _RETRIES}
        # The blocking client on threads, as the async one is tied to the first event loop that uses it.
        self._client = PerProcess(
            partial(
                _connect,
                api_key=api_key,
                vertexai=vertexai,
                project=project,
                location=location,
                credentials=credentials,
                http_options=http.model_copy(update=defaults),
            )
        )

    async def embed_documents(self, texts: Sequence[str]) -> list[Vector]:
        if not texts:
            return []
        run = self._threads.documents.run
        on_vertex = (await run(self._client.get)).vertexai
        if on_vertex:  # One failed request loses its batch, so a batch is no more than is under way at once.
            self.batch_size = _CALLS_AT_ONCE
        vectors: list[Vector] = []
        for requests in chunked(chunked(texts, 1 if on_vertex else _MOST_TEXTS), _CALLS_AT_ONCE):
            calls = [run(self._embed, request, "RETRIEVAL_DOCUMENT") for request in requests]
            vectors += [vector for reply in await asyncio.gather(*calls) for vector in reply]
        return vectors

    async def embed_query(self, text: str) -> Vector:
        return (await self._threads.queries.run(self._embed, [text], "RETRIEVAL_QUERY"))[0]

    def _embed(self, texts: Sequence[str], task: str) -> list[Vector]:
        client = self._client.get()
        prefix = _PREFIXES[task] if self._prefixed else ""
        # A list of bare strings would be merged into one input, with one vector.
        contents: Any = [types.Content(parts=[types.Part(text=prefix + text)]) for text in texts]
        config = types.EmbedContentConfig(
            task_type=None if self._prefixed else task, output_dimensionality=self._dimensions
        )
        try:
            reply = client.models.embed_content(model=self._model, contents=contents, config=config)
        except Exception as error:
            raise _translate(error, self._model) from error
        return unit_vectors(self.name, [row.values for row in reply.embeddings or ()], texts=len(texts))


def _connect(**options: Any) -> genai.Client:
    try:
        return genai.Client(**options)
    except ValueError as error:
        raise ConfigurationError(
            "GeminiEmbedder needs either a key or a project; pass api_key= or set GOOGLE_API_KEY, or for"
            " Vertex AI pass vertexai=True, project= and location="
        ) from error
    except Exception as error:
        raise _translate(error, "Gemini") from error


def _translate(error: Exception, model: str) -> Exception:
    return translate(
        error,
        service=f"The embedding model {model}",
        denied="check the API key, or on Vertex AI grant roles/aiplatform.user",
        missing='check its name, and on Vertex AI that the location serves it: try location="global"',
    )
