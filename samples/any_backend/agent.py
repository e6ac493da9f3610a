"""The quickstart's agent as it is, for its code is the same on SQLite, Vertex AI RAG and Memory Bank."""

from google.adk.apps import App
from quickstart.agent import root_agent

app = App(name="any_backend", root_agent=root_agent)
