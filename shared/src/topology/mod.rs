//! `agents.toml`: its keys, and loading it with errors that point at the line and name the fix.
//!
//! Start at [`Topology::parse`], which calls the parts in order:
//!
//! - `keys` has a type for each table of the file, with [`File`] at the top.
//! - `load` fills in what the file only refers to: variables, instructions and imported tools.
//! - `check` finds what is wrong across keys, such as a name that leads nowhere.
//! - `expression` compiles and evaluates the file's [rules](rule) and [templates](template).

mod check;
pub mod choices;
mod context;
mod customer;
mod expression;
mod fault;
mod keys;
mod load;
mod loaded;
pub mod names;
mod number_places;
mod placeholder;
mod policy;
pub mod schema;
pub mod secret;
mod sites;
mod sql;
mod sql_changes;
#[cfg(test)]
mod tests;

pub use check::arguments::check_arguments;
pub use check::tool_count::MOST_BUILTINS;
pub(crate) use expression::known::Known;
pub use expression::{closure, reads, rule, template};
pub use fault::Fault;
pub use keys::backend::{Backend, Chat, ChatService, Email, Export, McpTool, SqlBackend};
pub use keys::cap::{Cap, OverCap};
pub use keys::channel::{Channel, ChannelKind, DemoCustomer, Wording};
pub use keys::coordinator::{Coordinator, Notices, Stage, WITHDRAW_TOOL, predecessors};
pub use keys::database::DatabaseUrl;
pub use keys::fact::Fact;
pub use keys::file::{CustomerSettings, File, Split, StoreSettings};
pub use keys::http::{Body, FORM, Http, Layout, Method, Oauth, Parameter, Place};
pub use keys::knowledge::Knowledge;
pub use keys::learning::{EmbeddingProvider, Embeddings, Memory, Seed};
pub use keys::limits::Limits;
pub use keys::locale::{Locale, Zone};
pub use keys::model::{DEFAULT_MODEL, Model, Price, Protocol, Provider, ToolCalls};
pub use keys::privacy::Privacy;
pub use keys::schedule::{Pattern, Schedule};
pub use keys::service::{Key, Notify, Occasion, Role, ServerSettings};
pub use keys::source::{McpServer, OpenApi};
pub use keys::tool::{Guard, Once, Tool};
pub use keys::worker::{Example, Verify, WayOut, Worker};
pub use load::code::Code;
pub use load::mcp::Listed;
pub use load::operation::{ImportedOperation, OperationTool, ReadOpenApi, Skipped};
pub use load::report::TopologyError;
pub use loaded::{Topology, is_same_topology};
pub use placeholder::{Piece, pieces};
pub use policy::{Approver, BUILTIN_PREFIX, COORDINATOR, Depth, Permission, Untrusted};
pub use sql::Statement;
pub use sql_changes::Changes;
