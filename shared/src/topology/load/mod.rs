pub(super) mod credentials;
pub(super) mod import;
pub(super) mod interpolate;
pub(super) mod operation;
pub(super) mod report;
