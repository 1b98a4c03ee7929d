from collections.abc import Iterator

from orchestrate_sdk import Batch, Edge, Kind, Observation, Plugin, Verdict, key

plugin = Plugin(
    name="plugin-name",
    version="0.1.0",
    summary="Rules for our backup operator",
    kinds=[Kind("acme.example", "Backup")],
    rules={
        "database": "A backup waits for its database",
        "finished": "A backup is ready once it has finished",
    },
)


@plugin.ordering
def order(batch: Batch) -> Iterator[Edge]:
    for backup in batch.resources:
        if name := backup.body.get("spec", {}).get("database"):
            database = key("StatefulSet", backup.namespace, name)
            yield Edge(backup, database, "database", f"it backs up {name}", field="/spec/database")


@plugin.readiness
def assess(seen: Observation) -> Verdict:
    if seen.subject.live.get("status", {}).get("phase") == "Done":
        return Verdict("ready", "finished", "the backup has finished")
    return Verdict("progressing", "finished", "the backup has not finished")
