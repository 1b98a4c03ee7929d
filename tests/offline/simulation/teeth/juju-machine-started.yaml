# without: juju/machine-started
# apply: machine/0 exists < unit/kiln/0
machines: {"0": {}}
applications:
  kiln: {charm: kiln, num_units: 1, to: ["0"]}
