# A database with one unit on each of a set of machines, and its certificates in a container on one more.
# Taking a name out of `nodes` removes the unit on that machine and no other.
#
#   orchestrate apply --simulate examples/terraform --var 'nodes=["a","c"]'

terraform {
  required_providers {
    juju = {
      source  = "juju/juju"
      version = "~> 1.0"
    }
  }
}

variable "nodes" {
  type    = set(string)
  default = ["a", "b", "c"]
}

resource "juju_model" "shop" {
  name = "shop"
}

resource "juju_machine" "node" {
  for_each   = var.nodes
  model_uuid = juju_model.shop.uuid
  base       = "ubuntu@22.04"
}

resource "juju_machine" "host" {
  model_uuid = juju_model.shop.uuid
  base       = "ubuntu@22.04"
}

resource "juju_machine" "container" {
  model_uuid = juju_model.shop.uuid
  base       = "ubuntu@22.04"
  placement  = join(":", ["lxd", juju_machine.host.machine_id])
}

resource "juju_application" "postgresql" {
  model_uuid = juju_model.shop.uuid
  machines   = [for node in juju_machine.node : node.machine_id]

  charm {
    name    = "postgresql"
    channel = "14/stable"
    base    = "ubuntu@22.04"
  }
}

resource "juju_application" "certificates" {
  name       = "certificates"
  model_uuid = juju_model.shop.uuid
  machines   = [juju_machine.container.machine_id]

  charm {
    name = "self-signed-certificates"
    base = "ubuntu@22.04"
  }
}

resource "juju_integration" "tls" {
  model_uuid = juju_model.shop.uuid

  application {
    name     = juju_application.postgresql.name
    endpoint = "certificates"
  }

  application {
    name     = juju_application.certificates.name
    endpoint = "certificates"
  }
}

output "database" {
  value = juju_application.postgresql.name
}
