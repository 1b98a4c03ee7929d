# A database, its certificates in a container beside it, and a subordinate that keeps the clock.
#
#   orchestrate apply --simulate examples/bundle/bundle.yaml --overlay examples/bundle/replicated.yaml
default-base: ubuntu@22.04
machines:
  "0":
    constraints: cores=2 mem=4G
applications:
  postgresql:
    charm: postgresql
    channel: 14/stable
    num_units: 1
    to: ["0"]
  certificates:
    charm: self-signed-certificates
    num_units: 1
    to: ["lxd:0"]
  ntp:
    charm: ntp
relations:
  - [postgresql:certificates, certificates:certificates]
  - [ntp:juju-info, postgresql:juju-info]
