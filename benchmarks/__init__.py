"""The benchmarks. docs/benchmarks.md has their commands, their method and the figures."""

import os

# Several of the libraries that are compared report their use unless told not to.
os.environ.update(
    MEM0_TELEMETRY="False",
    ANONYMIZED_TELEMETRY="False",
    ORT_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
)
