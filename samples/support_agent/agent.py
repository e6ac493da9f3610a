"""A support agent. It answers from articles that all customers share, and distils what each one tells it."""

from google.adk.agents import Agent
from google.adk.apps import App
from stand_in import pick_model

from adk_memory_ext import LlmExtractor, MemoryPlugin, load_memory

model = pick_model()
root_agent = Agent(
    name="support",
    model=model,
    instruction=(
        "You answer customers briefly, from the help articles and what you know of the customer."
        " Name the article and the heading that you used."
    ),
    tools=[load_memory],
)
app = App(
    name="support_agent",
    root_agent=root_agent,
    plugins=[MemoryPlugin(preload=True, extractor=LlmExtractor(model))],
)
