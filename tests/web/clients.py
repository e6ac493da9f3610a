import httpx
from fastapi import FastAPI

from adk_memory_ext import memory_router

ANN = "/apps/app/users/ann/memories"


def client_of(app, base_url="http://127.0.0.1", **options):
    """It calls the app in this process."""
    return httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url=base_url, **options)


def api_of(service, authorize=lambda *_: True, **options):
    app = FastAPI()
    app.include_router(memory_router(service, authorize=authorize, **options))
    return client_of(app)


def texts(response):
    return [each["text"] for each in response.raise_for_status().json()["memories"]]
