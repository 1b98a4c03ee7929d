# without: juju/container-host
# apply: machine/0 exists < machine/kiln-0
machines: {"0": {}}
applications:
  kiln: {charm: kiln, num_units: 1, to: ["lxd:0"]}
