"""The keys of session state that steer memory, and the values that they had when each event was made.

ADK keeps only the present state and the changes that a session's own events made. What `create_session` set, and
what another session did to a `user:` or `app:` key, leaves no event. So a save notes in the state what it saw, and
where nothing tells what held, a turn counts as private.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

from google.adk.events.event import Event

from ..model import limits
from ..model.memory import SPEAKER
from .text import clean

logger = logging.getLogger(__name__)

Mode = Literal["on", "read_only", "off"]
State = Mapping[str, Any]

SEEN_KEY = "_adk_memory_ext:seen"
"""Holds `[invocation id, {key: value}]` for each run in which a save saw new values, oldest first."""

STAMP = "adk_memory_ext:controls"
"""The key in `custom_metadata` under which a copy of an event carries its `Controls`."""

_PRIVATE = "adk_memory_ext:private"


def _spellings(name: str) -> tuple[str, ...]:
    """The narrowest comes first."""
    return name, f"user:{name}", f"app:{name}"


_MODE, _NAMESPACE, _SPEAKER = map(_spellings, ("memory_mode", "memory_namespace", "memory_speaker"))
KEYS = frozenset({*_MODE, *_NAMESPACE, *_SPEAKER})


class Controls(NamedTuple):
    """The values of `memory_mode`, `memory_namespace` and `memory_speaker` at one moment."""

    mode: Mode = "on"
    namespace: str | None = None
    speaker: str | None = None

    @property
    def saves(self) -> bool:
        return self.mode == "on"

    @property
    def recalls(self) -> bool:
        return self.mode != "off"

    @property
    def metadata(self) -> dict[str, str]:
        """What is saved under these values carries them."""
        return {
            key: value for key, value in (("namespace", self.namespace), (SPEAKER, self.speaker)) if value
        }


def controls_in(state: State) -> Controls:
    """What a state says. A key that is None is not set."""
    mode, namespace, speaker = (
        next((state[key] for key in keys if state.get(key) is not None), None)
        for keys in (_MODE, _NAMESPACE, _SPEAKER)
    )
    if mode is not None and mode not in get_args(Mode):
        logger.warning('memory_mode is unknown, so memory is off; set it to "on", "read_only" or "off"')
        mode = "off"
    path, name = ("" if value is None else clean(str(value)).strip() for value in (namespace, speaker))
    if max(len(path), len(name)) > limits.ID_CHARS:
        logger.warning("memory_namespace or memory_speaker is too long, so memory is off; shorten it")
        mode, path, name = "off", path[: limits.ID_CHARS], name[: limits.ID_CHARS]
    return Controls(mode or "on", "/".join(filter(None, path.split("/"))) or None, name or None)


def steers(state: State) -> bool:
    """Whether a session's state tells anything that its events do not."""
    return any(key in state for key in (*KEYS, SEEN_KEY))


def controls_of(events: Sequence[Event], state: State | None = None) -> list[Controls]:
    """What held when each event was made. `state` is that of their session, if it is known."""
    state = state or {}
    changes = _changes(events, state)
    values = {key: state.get(key) for key in KEYS}
    for change in reversed(changes.values()):
        # What a first change replaced is not known. A mode that was switched on or cleared was not on before.
        values |= {
            key: "off" if key in _MODE and new in ("on", None) else None for key, new in change.items()
        }
    current, found = controls_in(values), list[Controls]()
    for place, change in changes.items():
        found += [current] * (place - len(found))
        values |= change
        held, current = current, controls_in(values)
        # A message comes with its state. An agent's event may have been made before its change, or after.
        for event in events[place : place + 1] if not held.saves else ():
            if event.author != "user" and change.keys() & event.actions.state_delta.keys():
                found.append(held)
    found += [current] * (len(events) - len(found))
    for place, metadata in [(at, marks) for at, each in enumerate(events) if (marks := each.custom_metadata)]:
        if isinstance(metadata.get(STAMP), Controls):
            found[place] = metadata[STAMP]
        if _PRIVATE in metadata:
            for at in (place, place - 1) if place and _answers(events[place], events[place - 1]) else [place]:
                found[at] = found[at]._replace(mode="off")
    return found


def mark_private(event: Event) -> None:
    """Leaves a mark that the session keeps. It covers the message before it, which no hook can reach in time."""
    event.custom_metadata = {**(event.custom_metadata or {}), _PRIVATE: True}


def stamped(events: Sequence[Event], state: State) -> list[Event]:
    """The events, each carrying what held for it, so that they can be read apart from their session."""
    controls = controls_of(events, state)
    if controls.count(Controls()) == len(events) and not _changes(events, state):
        return list(events)
    return [
        event.model_copy(update={"custom_metadata": {**(event.custom_metadata or {}), STAMP: each}})
        for event, each in zip(events, controls, strict=True)
    ]


def may_save(event: Event) -> bool:
    """For an event that has been through `stamped`."""
    return bool((event.custom_metadata or {}).get(STAMP, Controls()).saves)


def newly_seen(
    events: Sequence[Event], state: State, invocation_id: str, unsaved_since: str
) -> dict[str, Any]:
    """The change of state that notes this run's values, if they are new.

    `unsaved_since` is the first run that no save has seen. Memory may have been switched off as early as that.
    """
    seen = state.get(SEEN_KEY) or []
    known = {key: value for _, values in seen for key, value in values.items()}
    # The events may tell otherwise than the notes, as after a rewind. A speaker comes with each message.
    told = known | {
        key: value for change in _changes(events, state).values() for key, value in change.items()
    }
    new = {
        key: state.get(key)
        for key in (*_MODE, *_NAMESPACE)
        if not state.get(key) == known.get(key) == told.get(key)
    }
    if not new:
        return {}
    was_on, is_on = controls_in(known).saves, controls_in(state).saves
    if is_on and not was_on and seen[-1][0] == invocation_id:
        return {}  # A note covers a whole run, and this one began in private.
    wide = {key: new[key] for key in _MODE[1:] if key in new}
    if wide and was_on and not is_on and unsaved_since != invocation_id:
        seen = [*seen, [unsaved_since, wide]]
    return {SEEN_KEY: [*seen, [invocation_id, new]]}


def _answers(event: Event, before: Event) -> bool:
    return before.author == "user" != event.author and before.invocation_id == event.invocation_id


def _changes(events: Sequence[Event], state: State) -> dict[int, dict[str, Any]]:
    """What changes at each place among the events, in order: by an event, by a note, or by another session."""
    own: dict[int, dict[str, Any]] = {}
    seen: list[Any] = []
    for place in [at for at, event in enumerate(events) if event.actions.state_delta]:
        delta = events[place].actions.state_delta
        seen = delta.get(SEEN_KEY, seen)
        if change := {key: delta[key] for key in KEYS & delta.keys()}:
            # What a before-agent callback sets holds for the message that it has just been shown.
            spoken = next((at for at in range(place, 0, -1) if events[at].content), 0)
            at = spoken if _answers(events[place], events[spoken]) else place
            own[at] = own.get(at, {}) | change
    seen = state.get(SEEN_KEY, seen) or []
    if not own and not seen:
        return {}
    starts = {event.invocation_id: place for place, event in reversed(list(enumerate(events)))}
    set_by: dict[str, list[tuple[str, Any]]] = defaultdict(list)
    for place, change in own.items():
        set_by[events[place].invocation_id] += change.items()
    changes: dict[int, dict[str, Any]] = defaultdict(dict)
    for run, values in seen:
        # A run that is absent came before this window of the session.
        changes[starts.get(run, 0)] |= dict(item for item in values.items() if item not in set_by[run])
    for place, change in own.items():
        changes[place] |= change
    for key in _MODE:
        last = max((place for place, change in changes.items() if key in change), default=None)
        if last is not None and state.get(key) not in ("on", None, changes[last][key]):
            # Another session switched it off, at some time after the run that last told its value.
            changes[min((at for at in starts.values() if at > last), default=len(events))][key] = state[key]
    return dict(sorted(changes.items()))
