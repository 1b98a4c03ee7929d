//! Config Connector resources under a stand-in controller.
