# without: juju/offer-first
# apply: offer/ledger exists < saas/ledger
resource "juju_integration" "books" {
  model_uuid = juju_model.front.uuid
  application {
    name     = juju_application.till.name
    endpoint = "books"
  }
  application {
    offer_url = juju_offer.ledger.url
  }
}

resource "juju_offer" "ledger" {
  name             = "ledger"
  model_uuid       = juju_model.back.uuid
  application_name = juju_application.ledger.name
  endpoints        = ["books"]
}

resource "juju_application" "till" {
  name       = "till"
  model_uuid = juju_model.front.uuid
  charm {
    name = "till"
  }
}

resource "juju_application" "ledger" {
  name       = "ledger"
  model_uuid = juju_model.back.uuid
  charm {
    name = "ledger"
  }
}

resource "juju_model" "front" {
  name = "front"
}

resource "juju_model" "back" {
  name = "back"
}
