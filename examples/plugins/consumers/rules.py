"""Readiness for queue consumers, whose pods run long before they have worked off their backlog."""

from orchestrate_sdk import Kind, Observation, Plugin, Setting, Verdict

plugin = Plugin(
    name="consumers",
    version="0.1.0",
    summary="Readiness for our queue consumers",
    kinds=[Kind("queues.acme.example", "Consumer")],
    rules={
        "caught-up": "A consumer is ready once its lag has stayed low",
        "halted": "A consumer that has halted has failed",
    },
    settings=[
        Setting("max-lag", "integer", "The most messages that a partition may be behind", 100),
        Setting("steady-for", "duration", "How long the lag must stay low", 30),
    ],
)


@plugin.readiness
def assess(seen: Observation) -> Verdict:
    live = seen.subject.live
    status = live.get("status") or {}
    # An older status describes the version that this run has replaced.
    generation = max(seen.written_generation or 0, live["metadata"].get("generation", 0))
    if status.get("observedGeneration", 0) < generation:
        return Verdict("progressing", "caught-up", "the operator has not seen this version yet")
    if status.get("phase") == "Halted":
        return Verdict("failed", "halted", status.get("message") or "it has halted")
    if not (partitions := status.get("partitions")):
        return Verdict("progressing", "caught-up", "it has no partitions yet")

    worst = max(partitions, key=lambda partition: partition["lag"])
    reason = f"partition {worst['id']} is {worst['lag']} messages behind"
    if worst["lag"] > seen.settings["max-lag"]:
        return Verdict("progressing", "caught-up", reason, states=["consuming"])
    return Verdict("ready", "caught-up", reason, states=["consuming"], hold=seen.settings["steady-for"])
