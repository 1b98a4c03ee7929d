//! Asks the plugins, plans a run and drives it against backends.
