//! The simulator, held against the real server.
