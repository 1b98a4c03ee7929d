//! A real control plane on loopback, with stand-ins for the controllers that cannot run here.
