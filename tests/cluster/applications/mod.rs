//! Whole applications, deployed and deleted.
