pub(super) mod backend;
pub(super) mod file;
pub(super) mod learning;
pub(super) mod model;
pub(super) mod service;
pub(super) mod source;
pub(super) mod tool;
