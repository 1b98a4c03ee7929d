# without: juju/model-first
# apply: model/pottery exists < application/kiln
resource "juju_application" "kiln" {
  name       = "kiln"
  model_uuid = juju_model.pottery.uuid
  charm {
    name = "kiln"
  }
}

resource "juju_model" "pottery" {
  name = "pottery"
}
