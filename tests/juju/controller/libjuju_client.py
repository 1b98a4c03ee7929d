"""Drives a model with python-libjuju, and prints what it then sees as JSON."""

import asyncio
import json
import os
import sys
import traceback

from juju.model import Model  # type: ignore[import-not-found]


async def deploy(model: Model) -> None:
    machine = await model.add_machine()
    await model.block_until(lambda: machine.agent_status == "started")
    await model.deploy("db", to=machine.id, config={"size": 5})
    await model.deploy("web", num_units=2)
    await model.deploy("agent", num_units=0)
    await model.integrate("web", "db")
    await model.integrate("agent", "web")
    await model.block_until(lambda: len(model.applications["agent"].units) == 2)


async def describe(model: Model) -> dict[str, object]:
    config = await model.applications["db"].get_config()
    return {
        "machines": sorted(model.machines),
        "units": {
            name: {"machine": unit.machine.id, "workload": unit.workload_status} for name, unit in model.units.items()
        },
        "relations": sorted(relation.key for relation in model.relations),
        "exposed": [name for name, it in model.applications.items() if it.exposed],
        "size": config["size"]["value"],
    }


async def main(action: str, address: str, uuid: str, password: str, authority: str) -> None:
    model = Model()
    await model.connect(
        endpoint=address,
        uuid=uuid,
        username="admin",
        password=password,
        cacert=authority,
    )
    if action == "deploy":
        await deploy(model)
    await model.wait_for_idle(status="active", idle_period=0.2, check_freq=0.1)
    print(json.dumps(await describe(model)))
    await model.disconnect()


async def main_or_exit() -> None:
    try:
        await asyncio.wait_for(main(*sys.argv[1:]), timeout=120)
    except Exception:
        # A model that is still connected would keep the process alive.
        traceback.print_exc()
        os._exit(1)


asyncio.run(main_or_exit())
