"""What a rule answers."""

from collections import abc
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from .questions import Resource

Strength = Literal["preferred", "declared", "required"]


@dataclass(frozen=True)
class Key:
    """Whatever provides this key on the same target or, if `shared`, on any. With no provider it is taken to exist."""

    text: str
    shared: bool = False


@dataclass(frozen=True)
class Named:
    """An id that the user wrote. If the input lacks it, it is awaited on the backend."""

    id: str


@dataclass(frozen=True)
class Group:
    """A meeting point: "all of these before all of those" takes n + m edges through one, not n * m."""

    name: str


Node = Resource | Key | Named | Group


def key(kind: str, namespace: str | None, name: str) -> Key:
    """The key that the object of this name provides. `kind` may carry its group, as in `Deployment.apps`."""
    return Key(f"{kind}/{namespace}/{name}" if namespace else f"{kind}/{name}")


def pointer(*steps: str | int) -> str:
    """A JSON pointer into a body, which the host turns into a file and line."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in steps)


@dataclass(frozen=True)
class Edge:
    """`dependent` needs `needs`. `gate` is `exists`, `ready`, `gone` or the name of a state."""

    dependent: Node
    needs: Node
    rule: str
    reason: str
    _: KW_ONLY
    gate: str = "ready"
    holds: Literal["start", "readiness"] = "start"
    strength: Strength = "required"
    uses: bool = False
    phase: Literal["apply", "delete", "both", "handover"] = "both"
    field: str | None = None


@dataclass(frozen=True)
class Provision:
    """`resource` brings `key` about, as a Certificate does its Secret."""

    resource: Resource
    key: Key
    rule: str
    reason: str
    _: KW_ONLY
    gate: str = "ready"
    strength: Strength = "required"


@dataclass(frozen=True)
class Sequence:
    """Stages by name, each ready before the next starts. Deletion runs backwards."""

    stages: abc.Mapping[str, abc.Sequence[Resource]]
    rule: str
    _: KW_ONLY
    phase: Literal["apply", "delete", "both"] = "both"


@dataclass(frozen=True)
class Finding:
    """Something that the user should know. `deny` stops the run before anything changes."""

    level: Literal["warn", "deny"]
    resource: Resource
    rule: str
    message: str
    _: KW_ONLY
    field: str | None = None


@dataclass(frozen=True)
class Instruction:
    """An exception to a plain apply. `fields` holds the pointers of `leave-fields`."""

    treatment: Literal[
        "skip",
        "await-only",
        "on-delete",
        "create-only",
        "recreate",
        "replaceable",
        "remove-on-success",
        "remove-on-failure",
        "no-wait",
        "leave-fields",
    ]
    resource: Resource
    rule: str
    reason: str
    _: KW_ONLY
    fields: abc.Sequence[str] = ()


@dataclass(frozen=True)
class Verdict:
    """Whether a resource works yet. `hold` and `recheck` are in seconds."""

    health: Literal["ready", "progressing", "failed"]
    rule: str
    reason: str
    _: KW_ONLY
    generic: bool = False
    states: abc.Sequence[str] = ()
    hold: float | None = None
    recheck: float | None = None


@dataclass(frozen=True)
class Companion:
    """Something outside the input that must go once its parent has."""

    group: str
    kind: str
    namespace: str | None
    name: str
    reason: str


@dataclass(frozen=True)
class Ruling:
    """Whether and how a resource is deleted."""

    decision: Literal["delete", "not-yet", "refuse", "keep"]
    rule: str
    reason: str
    _: KW_ONLY
    cascade: Literal["foreground", "background", "orphan"] | None = None
    companions: abc.Sequence[Companion] = ()
    losses: abc.Sequence[str] = ()
    stays_member: bool = False
    """What is kept remains in its application, so that a later prune asks again."""


@dataclass(frozen=True)
class LogSource:
    """Whose last log lines the host is to show."""

    kind: str
    namespace: str | None
    name: str
    container: str | None = None
    previous: bool = False


@dataclass(frozen=True)
class Cause:
    """Why a resource is stalled. If it is `hopeless`, the step fails now."""

    rule: str
    message: str
    _: KW_ONLY
    hopeless: bool = False
    logs: abc.Sequence[LogSource] = ()
