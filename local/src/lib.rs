//! The in-process model. Internal to `agent-reach`: nothing here is a stable API.
