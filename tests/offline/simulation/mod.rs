//! Simulated runs and rehearsals.
