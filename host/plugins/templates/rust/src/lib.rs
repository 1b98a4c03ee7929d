use orchestrate_sdk::prelude::*;

struct Rules;

impl Plugin for Rules {
    fn describe() -> Descriptor {
        Descriptor::new("plugin-name", env!("CARGO_PKG_VERSION"), "Rules for our backup operator")
            .capabilities([Capability::Ordering, Capability::Readiness])
            .kind(KindPattern::kubernetes("acme.example", "Backup"))
            .rule("database", "A backup waits for its database")
            .rule("finished", "A backup is ready once it has finished")
    }

    fn order(batch: &Batch, order: &mut Order) -> Result<()> {
        for backup in batch.resources() {
            let field = backup.body().at("spec.database");
            if let Some(name) = field.text() {
                let database = Node::key(key("StatefulSet", backup.namespace(), name));
                order.add(Edge::new(backup, database, "database", format!("it backs up {name}")).at(field));
            }
        }
        Ok(())
    }

    fn assess(seen: &Observation) -> Result<Option<Verdict>> {
        Ok(Some(match seen.subject().live().at("status.phase").text() {
            Some("Done") => Verdict::ready("finished", "the backup has finished"),
            _ => Verdict::progressing("finished", "the backup has not finished"),
        }))
    }
}

export_plugin!(Rules);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_waits_for_its_database() {
        let backup = testing::object(json!({
            "apiVersion": "acme.example/v1",
            "kind": "Backup",
            "metadata": {"name": "nightly", "namespace": "shop"},
            "spec": {"database": "orders"},
        }));
        let order = testing::Test::<Rules>::new().order([backup]);
        assert_eq!(order.edges[0].needs, Node::key("StatefulSet/shop/orders"));
    }
}
