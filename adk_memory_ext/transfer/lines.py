"""Tells what each object of an import is, and whose."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from pydantic.alias_generators import to_snake

from ..backends.stores.base import Row
from ..ingest.drafts import Draft
from ..ingest.secrets import Masker
from ..model.errors import InvalidInputError
from ..model.scope import Scope, SharedScope, check_name
from ..options import Config
from . import chats
from .entries import ByHand, Mem0
from .fields import SHAPES
from .schema import END, HEADER, Exported, Owner, Version, read_row

Item = Exported | Draft | Row
"""A `Draft` was written by hand or by another tool, and a `Row` is a marker or a note."""


class Line(NamedTuple):
    """An item with its place in the file, the key of its scope and, unless that was erased, its owner."""

    place: str
    scope: str
    owner: Scope | None
    item: Item


@contextmanager
def at(place: str) -> Iterator[None]:
    try:
        yield
    except InvalidInputError as error:
        raise InvalidInputError(f"{place}{error}") from None


class LineReader:
    """Checks the objects of one import. `app_name` and `user_id` are for those that name none."""

    def __init__(self, config: Config, app_name: str | None, user_id: str | SharedScope | None) -> None:
        self._defaults: dict[str, object] = {"shared": isinstance(user_id, SharedScope)}
        if isinstance(user_id, SharedScope):
            app_name, user_id = user_id.app_name or app_name, user_id.name
        for field, name in (("app_name", app_name), ("user_id", user_id)):
            if name is not None:
                self._defaults[field] = check_name(field, name)
        self._zone, self._now = config.zone, config.now()
        self._masker = Masker() if config.mask_credentials else None
        self._accounts: set[str | None] = set()
        self._listed = self._promised = 0
        self.skipped: Counter[str] = Counter()  # By the names that an `ImportReport` has.

    def read(self, objects: Iterable[tuple[str, dict[str, Any]]]) -> Iterator[Line]:
        """A header promises an end line, and nothing is counted.

        So a filter may drop any lines between the two, or both of them, while a file that was cut short has
        the first without the second.
        """
        open_exports, place = 0, ""
        for place, values in objects:
            with at(f"{place}: "):
                if values in (HEADER, END):
                    open_exports += 1 if values == HEADER else -1
                else:
                    yield from self._read_object(place, values)
        if open_exports > 0:
            raise InvalidInputError(
                f"{place}: the export has no end line, so it was cut short;"
                " export again, or remove its header line to import what is there"
            )

    def _read_object(self, place: str, values: dict[str, Any]) -> Iterator[Line]:
        """Tells an object's shape by the fields that only that shape has."""
        if "memory" in values:  # mem0's TypeScript clients write `userId`.
            values = {"memory": ""} | {
                to_snake(name): each for name, each in values.items() if each not in (None, "")
            }
        rest = {name: value for name, value in values.items() if name not in Owner.model_fields}
        items: Sequence[Item] = ()
        match rest:
            case {"format": "adk-memory-ext", "version": int(version)} if version > 1:
                raise InvalidInputError(
                    "the export is in a newer version of the format; upgrade adk-memory-ext"
                )
            case {"format": _}:
                raise InvalidInputError(f"it is not the header of an export; {SHAPES}")
            case {"marker": dict()} | {"note": dict()} if len(rest) == 1:
                items = [read_row(*rest.popitem())]
            case {"scope": scope, "marker": dict()} | {"scope": scope, "note": dict()} if len(values) == 2:
                if not isinstance(scope, str) or len(scope) != 32 or scope.strip("0123456789abcdef"):
                    raise InvalidInputError("scope is not 32 hex digits; leave it as it was exported")
                [kind] = rest.keys() - {"scope"}
                yield Line(place, scope, None, read_row(kind, rest[kind]))
            case {"row": _}:
                items = [Version.read(rest).exported()]
            case {"text": _}:
                # A blank is how a table says that there is no value.
                filled = {
                    name: each for name, each in rest.items() if each != "" or name not in ByHand.model_fields
                }
                items = [ByHand.read(filled, self._zone).draft(self._zone, self._now)]
            case {"memory": text} if str(text or "").strip():
                items = [Mem0.read(rest, self._zone).draft(self._zone, self._now)]
            case {"memory": _}:
                self.skipped["empty"] += 1
            case {"mapping": _} | {"chat_messages": _} | {"chat": _}:
                account, items, private = chats.read_turns(values, self._zone, self._now)
                values = values | {"user_id": self._user_for(account)}
                self.skipped.update(private=private, empty=not (items or private))
            case {"results": list()}:
                yield from self._read_page(place, rest)
            case _:
                raise InvalidInputError(f"text is missing, and it has no other known shape; {SHAPES}")
        if items:
            drafts = [each for each in items if isinstance(each, Draft)]
            owner = self._owner_in(values, is_export=not drafts)
            if self._masker and drafts and drafts[0].memory.identity == "event":
                items = self._masker.mask_drafts(owner.key, drafts)
            yield from (Line(place, owner.key, owner, item) for item in items)

    def _read_page(self, place: str, page: dict[str, Any]) -> Iterator[Line]:
        """One of mem0's listings, whose `count` is that of all its pages."""
        self._listed += len(page["results"])
        count = page["count"] if type(page.get("count")) is int else len(page["results"])
        self._promised = max(self._promised, count) if page.get("previous") else self._promised + count
        self.skipped["missing"] = max(0, self._promised - self._listed)
        for number, each in enumerate(page["results"], 1):
            is_memory = isinstance(each, dict) and each.keys() & {"memory", "id"}
            with at(f"result {number}: "):
                yield from self._read_object(
                    f"{place}: result {number}", {"memory": ""} | each if is_memory else {}
                )

    def _user_for(self, account: str | None) -> str | None:
        """Another tool's name for a person is theirs here, unless the import is told who they are."""
        if "user_id" not in self._defaults:
            return account
        self._accounts.add(account)
        if len(self._accounts - {None}) > 1:
            raise InvalidInputError(
                "the file has the chats of several people, whom one user would merge; leave out --user, or"
                " user_id= in Python, to keep each under their own id"
            )
        return None

    def _owner_in(self, values: Mapping[str, Any], *, is_export: bool) -> Scope:
        given = {name: values[name] for name in Owner.model_fields if values.get(name) not in (None, "")}
        if "user_id" in given:
            given.setdefault("shared", False)  # A user that a line names is never taken for a shared scope.
        given = self._defaults | given
        for name, flag in (("app_name", "--app"), ("user_id", "--user")):
            if name not in given:
                raise InvalidInputError(f"{name} is missing; give it with {flag}, or with {name}= in Python")
            if not is_export and isinstance(typed := values.get(name), str) and typed != typed.strip():
                raise InvalidInputError(
                    f"{name} has spaces around it, which would make it another name; remove them"
                )
        return Scope(**dict(Owner.read(given)))
