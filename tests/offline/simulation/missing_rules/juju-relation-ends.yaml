# without: juju/relation-ends
# apply: application/kiln exists < relation/kiln+wheel
applications:
  kiln: {charm: kiln, num_units: 1, annotations: {orchestrate/after: unit/wheel/0}}
  wheel: {charm: wheel, num_units: 1}
relations: [[kiln, wheel]]
