//! A model of a controller, in virtual time.
