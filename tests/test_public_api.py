"""What the package promises: its names, their arguments and the command line's flags.

`python -m tests.test_public_api` prints the lines that `public_api.txt` lacks.
"""

import inspect
import re
import subprocess
import sys
from enum import Enum
from pathlib import Path
from typing import get_args, is_typeddict

import adk_memory_ext
from adk_memory_ext import backends, testing
from adk_memory_ext.cli import group

MODULES = (adk_memory_ext, backends, testing)
BUILT_IN_ERRORS = (Exception, LookupError, ValueError)
PINNED = Path(__file__).with_name("public_api.txt")
OPTIONAL_SDKS = {
    *("agentplatform", "chromadb", "fastembed", "litellm", "onnxruntime", "pinecone", "psycopg"),
    *("psycopg_pool", "pytest", "qdrant_client", "sentence_transformers", "torch", "vertexai"),
}


def arguments(function):
    """As a caller writes them: `name` by position or keyword, `name=` by keyword, and `[name]` if optional."""
    written = []
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD:
            options = next(filter(is_typeddict, get_args(each.annotation)), None)
            written += [f"[{name}=]" for name in options.__annotations__] if options else ["**"]
        elif each.name not in ("self", "cls"):
            name = each.name + "=" * (each.kind is each.KEYWORD_ONLY)
            written.append(name if each.default is each.empty else f"[{name}]")
    return f"({', '.join(written)})"


def members(name, kind, public):
    """A method is listed under the first class that has it with those arguments."""
    bases = [base for base in kind.__mro__[1:] if base in public or base in BUILT_IN_ERRORS]
    if bases:
        yield f"{name} is {', '.join(base.__name__ for base in bases)}"
    if issubclass(kind, Enum):
        yield from (f"{name}.{each.name} = {each.value}" for each in kind)
    elif not issubclass(kind, Exception):
        yield name + arguments(kind)
        inherited = {line for base in bases for line in methods(base)}
        yield from (f"{name}.{line}" for line in methods(kind) if line not in inherited)


def methods(kind):
    return [
        name + arguments(method)
        for name, method in inspect.getmembers(kind, inspect.isroutine)
        if not name.startswith("_") and str(getattr(method, "__module__", "")).startswith("adk_memory_ext")
    ]


def surface():
    public = {f"{m.__name__}.{name}": getattr(m, name) for m in MODULES for name in m.__all__}
    for name, value in public.items():
        if name.endswith("Contract"):
            yield name
        elif inspect.isclass(value):
            yield from members(name, value, public.values())
        else:
            yield name + (arguments(value) if inspect.isfunction(value) else "")
    for name, command in group.commands.items():
        words = ["/".join(each.opts) for each in command.params]
        yield f"adk-memory {name} {' '.join(word if word[0] == '-' else word.upper() for word in words)}"


def is_widened(old, new):
    """Whether `new` is the same function or command, with more optional arguments or options."""
    (name, *earlier), (same, *later) = (re.findall(r"[^(), ]+", line) for line in (old, new))
    kept = [each for each in later if each in earlier]
    added = [each for each in later if each not in kept]
    return (
        name == same
        and len(kept) == len(earlier)
        and all(each[0] in "[-" for each in added)
        and (
            [each for each in kept if "=" not in each and each[0] != "-"]
            == [each for each in earlier if "=" not in each and each[0] != "-"]
        )
    )


def test_every_public_name_is_pinned():
    pinned = set(PINNED.read_text().splitlines())
    assert [line for line in surface() if line not in pinned] == []


def test_every_pinned_line_still_holds():
    """Lines are only ever added. One that has since gained optional arguments stays beside its wider form."""
    lines = list(surface())
    broken = [
        old for old in PINNED.read_text().splitlines() if not any(is_widened(old, new) for new in lines)
    ]
    assert broken == []


def test_reference_has_every_public_name():
    words = set(re.findall(r"\w+", (PINNED.parents[1] / "docs" / "api.md").read_text()))
    assert [name for module in MODULES for name in module.__all__ if name not in words] == []


def test_importing_and_the_defaults_load_no_optional_sdk():
    program = """
import sys
from adk_memory_ext import *
from adk_memory_ext.backends import *
SqliteMemoryService("never-opened.db")
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert OPTIONAL_SDKS & set(loaded.stdout.split()) == set()


if __name__ == "__main__":
    print(*(line for line in surface() if line not in PINNED.read_text().splitlines()), sep="\n")
