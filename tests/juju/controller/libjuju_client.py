"""Drives a model with python-libjuju, and prints what it then sees as JSON."""

import asyncio
import json
import sys

from juju.model import Model


async def deploy(model):
    machine = await model.add_machine()
    await model.block_until(lambda: machine.agent_status == "started")
    await model.deploy("db", to=machine.id, config={"size": 5})
    await model.deploy("web", num_units=2)
    await model.deploy("agent", num_units=0)
    await model.integrate("web", "db")
    await model.integrate("agent", "web")
    await model.block_until(lambda: len(model.applications["agent"].units) == 2)


async def describe(model):
    config = await model.applications["db"].get_config()
    return {
        "machines": sorted(model.machines),
        "units": {
            name: {"machine": unit.machine.id, "workload": unit.workload_status}
            for name, unit in model.units.items()
        },
        "relations": sorted(relation.key for relation in model.relations),
        "exposed": [name for name, it in model.applications.items() if it.exposed],
        "size": config["size"]["value"],
    }


async def main(action, address, uuid, password, authority):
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


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), timeout=60))
