"""Starts the machine's own Chromium so that it reaches loopback alone. The benchmark uses it too."""

import shutil

NAMES = ("chromium", "chromium-browser", "google-chrome")
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_NO_GPU = ["--disable-gpu", "--disable-software-rasterizer"]  # Emulating one only costs time.


def find():
    return next(filter(None, map(shutil.which, NAMES)), None)


async def launch(playwright):
    flags = [*_OFFLINE, *_NO_GPU]
    return await playwright.chromium.launch(executable_path=find(), headless=True, args=flags)
