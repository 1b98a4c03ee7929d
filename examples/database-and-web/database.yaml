default-base: ubuntu@22.04
applications:
  postgresql:
    charm: postgresql
    channel: 14/stable
    num_units: 2
    expose: true
