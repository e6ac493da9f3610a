"""Gemini embeddings, from the Gemini API or Vertex AI."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from google import genai
from google.auth.credentials import Credentials
from google.genai import types

from ...model.checks import check_positive
from ...model.errors import ConfigurationError
from ...runtime.process import PerProcess
from ..google_errors import translate
from .base import Vector, check_model_name
from .threaded import DOCUMENT_THREADS, ThreadedEmbedder

_MOST_TEXTS = 100  # The Gemini API's limit for one request. Vertex AI takes one.
_TIMEOUT_MS = 30_000
# A 429 is not among these: every text of a repeated batch counts against the quota, so the service rests instead.
_RETRIES = types.HttpRetryOptions(
    attempts=4, initial_delay=0.5, max_delay=4, jitter=0.5, http_status_codes=[408, 500, 502, 503, 504]
)


class GeminiEmbedder(ThreadedEmbedder):
    """Embeds with a Gemini model, in its query and document forms. Vectors have length 1.

    Args:
        dimensions: The size of a vector. `None` is the model's full size.
        api_key, vertexai, project, location, credentials, http_options: As for `google.genai.Client`,
            which reads what is left out from the environment at the first call. Unless `http_options`
            says otherwise, a request has 30 seconds, and four attempts on a 5xx.
    """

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
        check_model_name(model, example="gemini-embedding-2")
        if dimensions is not None:
            check_positive("dimensions", dimensions)
        super().__init__(texts_a_call=_MOST_TEXTS, threads=2 * DOCUMENT_THREADS)
        self._fit_requests(on_vertex=bool(vertexai))
        short_name = model.rpartition("/")[2]
        self.name = f"gemini:{short_name}:{dimensions or 'full'}"
        self._model, self._dimensions = model, dimensions
        # This model ignores `task_type`, and reads the task from the text.
        if short_name.startswith("gemini-embedding-2"):
            self.query_prefix, self.document_prefix = "task: search result | query: ", "title: none | text: "
        http = types.HttpOptions.model_validate(http_options or {})
        defaults = {"timeout": http.timeout or _TIMEOUT_MS, "retry_options": http.retry_options or _RETRIES}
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
        if texts:  # The environment may have named Vertex AI.
            self._fit_requests(on_vertex=(await self._documents.run(self._client.get)).vertexai)
        return await super().embed_documents(texts)

    def _fit_requests(self, *, on_vertex: bool) -> None:
        # One failed request loses its batch, so a batch is no more than is under way at once.
        self._texts_a_call = 1 if on_vertex else _MOST_TEXTS
        self.batch_size = DOCUMENT_THREADS if on_vertex else _MOST_TEXTS

    def _embed(self, texts: list[str], is_query: bool) -> Sequence[Any]:
        client, task = self._client.get(), "RETRIEVAL_QUERY" if is_query else "RETRIEVAL_DOCUMENT"
        # A list of bare strings would be merged into one input, with one vector.
        contents: Any = [types.Content(parts=[types.Part(text=text)]) for text in texts]
        config = types.EmbedContentConfig(
            task_type=None if self.query_prefix else task, output_dimensionality=self._dimensions
        )
        try:
            reply = client.models.embed_content(model=self._model, contents=contents, config=config)
        except Exception as error:
            raise _translate(error, self._model) from error
        return [row.values or () for row in reply.embeddings or ()]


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
