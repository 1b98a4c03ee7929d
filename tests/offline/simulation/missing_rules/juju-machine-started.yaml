# without: juju/machine-started
# apply: machine/kiln-0 exists < unit/kiln/0
machines: {"0": {}}
applications:
  kiln: {charm: kiln, num_units: 1, to: ["lxd:0"]}
