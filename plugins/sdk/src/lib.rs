//! Write ordering, readiness and deletion rules for orchestrate.
