//! Updates, records, credentials and faults.
