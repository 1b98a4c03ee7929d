//! Rules for Google Cloud resources managed by Config Connector.
