//! Rules for the custom resources of common operators.
