# An overlay: two more units on new machines, and an offer for other models.
applications:
  postgresql:
    num_units: 3
    offers:
      database:
        endpoints: [database]
