//! Turns an API object, from a file or a server, into a resource.
