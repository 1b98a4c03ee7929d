# without: juju/unit-application
# apply: application/kiln exists < unit/kiln/0
applications:
  kiln: {charm: kiln, num_units: 1}
