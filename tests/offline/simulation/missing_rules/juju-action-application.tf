# without: juju/action-application juju/action-quiet
# apply: application/kiln exists < action/kiln/light
resource "juju_action" "light" {
  application_name = "kiln"
  unit             = "kiln/leader"
  action_name      = "light"
}

resource "juju_application" "kiln" {
  charm {
    name = "kiln"
  }
  config = { awaits = "light" }
}
