//! Ordering for an operator that makes a database on a `Server`, and writes its login to a Secret.

use orchestrate_sdk::prelude::*;

const GROUP: &str = "db.acme.example";

struct Databases;

impl Plugin for Databases {
    fn describe() -> Descriptor {
        Descriptor::new("databases", env!("CARGO_PKG_VERSION"), "Ordering for our database operator")
            .capabilities([Capability::Ordering])
            .kind(KindPattern::kubernetes(GROUP, "Database"))
            .rule("server", "A database is made once its server is ready, and dropped before the server goes")
            .rule("clone", "A clone is made once its source is ready")
            .rule("login", "A database brings about the Secret with its login")
    }

    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        for database in batch.resources() {
            let spec = database.body().get("spec");
            let sibling = |kind: &str, name| Node::key(key(&format!("{kind}.{GROUP}"), database.namespace(), name));
            if let Some(server) = spec.get("server").text() {
                let edge = Edge::new(database, sibling("Server", server), "server", format!("it lives on {server}"));
                order.add(edge.uses().at(spec.get("server")));
            }
            // Once copied, a clone no longer needs its source, so deletion is free of this edge.
            if let Some(source) = spec.get("cloneOf").text() {
                let edge = Edge::new(database, sibling("Database", source), "clone", format!("it copies {source}"));
                order.add(edge.phase(Phase::Apply).at(spec.get("cloneOf")));
            }
            // The bundled rules know which pods need a Secret, so the host can link those pods to the database.
            let secret = spec.get("secretName").text().map_or_else(|| format!("{}-login", database.name()), Into::into);
            let provided = key("Secret", database.namespace(), &secret);
            order.add(Provision::new(
                database,
                provided,
                "login",
                format!("the operator writes its login to {secret}"),
            ));
        }
        Ok(())
    }
}

export_plugin!(Databases);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_secret_is_named_after_the_database_unless_it_says_otherwise() {
        for (spec, secret) in [(json!({}), "Secret/shop/orders-login"), (json!({"secretName": "x"}), "Secret/shop/x")] {
            let database = testing::object(json!({
                "apiVersion": "db.acme.example/v1",
                "kind": "Database",
                "metadata": {"name": "orders", "namespace": "shop"},
                "spec": spec,
            }));
            assert_eq!(testing::Test::<Databases>::new().order([database]).provisions[0].key, secret);
        }
    }
}
