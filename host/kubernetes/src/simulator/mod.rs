//! A model of a cluster, in virtual time.
