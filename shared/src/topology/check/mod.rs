pub(super) mod all;
pub(super) mod backend;
pub(super) mod model;
pub(super) mod service;
pub(super) mod tool;
