# without: juju/secret-first juju/grant-ends
# apply: secret/recipe exists < application/kiln
# apply: secret/recipe exists < grant/recipe+kiln
resource "juju_access_secret" "recipe" {
  secret_id    = juju_secret.recipe.secret_id
  applications = ["kiln"]
}

resource "juju_application" "kiln" {
  charm {
    name = "kiln"
  }
  config = { reads = juju_secret.recipe.secret_uri }
}

resource "juju_secret" "recipe" {
  name  = "recipe"
  value = { word = "celadon-7" }
}
