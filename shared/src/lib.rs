//! What Agent-Reach configures and stores. Internal to `agent-reach`: nothing here is a stable API.

pub mod message;
