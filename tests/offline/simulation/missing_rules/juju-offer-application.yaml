# without: juju/offer-application
# apply: application/kiln exists < offer/heat
applications:
  kiln: {charm: kiln, num_units: 1}
---
applications:
  kiln: {offers: {heat: {endpoints: [heat]}}}
