# The test charms, by name. Each entry of `releases` is one revision, and replaces the keys that it repeats.
# The fields of `Release` say how it is published. All other keys are its metadata.
plain:
  options:
    motd: {type: string}
    count: {type: int, default: 1}
    ratio: {type: float, default: 0.25}
    debug: {type: boolean, default: false}
  releases:
    - {revision: 10, channels: [latest/stable], architectures: [amd64]}
    - {revision: 11, channels: [latest/stable], architectures: [arm64]}
    - {revision: 12, channels: [latest/edge]}
db:
  provides: {db: {interface: sql}, logs: {interface: logs}, metrics: {interface: metrics}, traces: {interface: traces}}
  options: {motd: {type: string}, count: {type: int, default: 1}}
  releases: [{revision: 20, channels: [latest/stable]}, {revision: 21, channels: [latest/edge]}]
web:
  provides: {site: {interface: http}}
  requires: {db: {interface: sql, limit: 1}, cache: {interface: kv}}
  options: {motd: {type: string}, count: {type: int, default: 1}}
  releases:
    - {revision: 30, channels: [latest/stable]}
    - {revision: 31, channels: [latest/edge], options: {motd: {type: string}, count: {type: int, default: 5}}}
cache:
  provides: {cache: {interface: kv}}
  peers: {cluster: {interface: ring}}
  options: {motd: {type: string}, count: {type: int, default: 1}}
  releases: [{revision: 40, channels: [latest/stable]}, {revision: 41, channels: [latest/edge]}]
agent:
  subordinate: true
  requires: {host: {interface: juju-info, scope: container}}
recorder:
  subordinate: true
  requires: {host: {interface: juju-info, scope: container}}
  storage: {spool: {type: filesystem, location: /srv/spool}}
single:
  provides: {db: {interface: sql, limit: 1}}
renames:
  options: {motd: {type: string}, count: {type: int, default: 1}}
  releases:
    - {revision: 1, channels: [latest/stable], requires: {cache: {interface: kv}}}
    - {revision: 2, channels: [latest/edge], requires: {memo: {interface: kv}}}
# Juju refuses the refresh, whatever is related.
breaks:
  releases:
    - {revision: 1, channels: [latest/stable], requires: {cache: {interface: kv}}, storage: {data: {type: filesystem}}}
    - {revision: 2, channels: [latest/edge], requires: {memo: {interface: kv}}, storage: {data: {type: block}}}
big:
  releases: [{revision: 1, channels: [latest/stable]}, {revision: 2, channels: [latest/edge], download-seconds: 20}]
notes:
  resources: {extra: {type: file, filename: extra.txt}}
  releases:
    - {revision: 1, channels: [latest/stable], resource-revision: 2}
    - revision: 2
      channels: [latest/edge]
      resource-revision: 3
      resources: {extra: {type: file, filename: extra.txt}, more: {type: file, filename: more.txt}}
disks:
  storage: {data: {type: filesystem, location: /srv/data}}
blocks:
  storage: {devices: {type: block}}

# It is blocked until the action in `awaits` has run, and if it cannot read the entry `word` of the secret in `reads`.
# An action takes as long as its argument `seconds` says, and fails with the message in `fail`.
vault:
  provides: {db: {interface: sql}}
  options: {reads: {type: secret}, awaits: {type: string}, motd: {type: string}, password: {type: string}}
  actions:
    unseal: &action
      params: {word: {type: string}, seconds: {type: string}, fail: {type: string}, count: {type: integer, default: 1}}
    greet: *action

# Sidecar charms, for Kubernetes.
kplain:
  bases: [ubuntu@22.04, ubuntu@24.04, ubuntu@20.04]
  containers: {app: {resource: app-image}}
  resources: {app-image: {type: oci-image}}
  requires: {db: {interface: sql}}
  options: {motd: {type: string}}
  releases:
    - {revision: 1, channels: [latest/stable], resource-revision: 2}
    - {revision: 2, channels: [latest/edge], resource-revision: 3}
kdb:
  containers: {app: {resource: app-image, mounts: [{storage: data, location: /srv/data}]}}
  resources: {app-image: {type: oci-image}}
  storage: {data: {type: filesystem}}
  provides: {db: {interface: sql}}
graphs:
  containers: {app: {resource: app-image}}
  resources: {app-image: {type: oci-image}}
  releases:
    - {revision: 5, channels: [1/stable], bases: [ubuntu@22.04]}
    - {revision: 9, channels: [2/stable], bases: [ubuntu@24.04]}
