"""Write ordering, readiness and deletion rules for orchestrate.

Make a `Plugin` named `plugin` in `rules.py`, and give it functions with its decorators. The comments in
`wit/` define each field. Only `component.py` needs WebAssembly, so rules also run under any test runner.

What `__all__` lists is the API. The modules of this package are its insides, and may change.
"""

from .answers import (
    Cause,
    Companion,
    Edge,
    Finding,
    Group,
    Instruction,
    Key,
    LogSource,
    Named,
    Provision,
    Ruling,
    Sequence,
    Verdict,
    key,
    pointer,
)
from .plugin import Kind, Plugin, Setting
from .questions import Batch, Context, Json, Lookup, Observation, Query, Resource

__all__ = [
    "Batch",
    "Cause",
    "Companion",
    "Context",
    "Edge",
    "Finding",
    "Group",
    "Instruction",
    "Json",
    "Key",
    "Kind",
    "LogSource",
    "Lookup",
    "Named",
    "Observation",
    "Plugin",
    "Provision",
    "Query",
    "Resource",
    "Ruling",
    "Sequence",
    "Setting",
    "Verdict",
    "key",
    "pointer",
]
