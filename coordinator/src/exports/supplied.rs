//! What a program supplies to a runtime, besides its models.

/// A function for [`RuntimeBuilder::tool`](crate::RuntimeBuilder::tool).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Permission, Status, Tool};
/// use serde_json::json;
///
/// # agent_reach::example::build("", async |builder| {
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Order {
///     /// The id on the receipt.
///     order_id: String,
/// }
///
/// let track = Tool::new("track", "Finds a parcel.", Permission::Read, |order: Order, _| async move {
///     Ok(json!({"order": order.order_id, "state": "shipped"}))
/// });
/// let runtime = builder.tool(track).start().await?;
/// assert_eq!(runtime.run(customer("Where is A-1?")).await?.status, Status::Done);
/// # Ok(()) });
/// ```
///
pub use reach_worker::Tool;

/// The second argument of a [`Tool`]'s function.
///
/// ```
/// # use agent_reach::example::{customer, Refund};
/// use agent_reach::{Permission, Tool, ToolContext, ToolError};
/// use serde_json::{Value, json};
///
/// # agent_reach::example::build("", async |builder| {
/// async fn pay_back(_: Refund, call: ToolContext) -> Result<Value, ToolError> {
///     assert!(call.idempotency_key().starts_with(call.run()));
///     let payee = call.bound("customer_id").cloned();
///     tokio::spawn(async move { call.cancelled().await });
///     Ok(json!({"payee": payee}))
/// }
///
/// let runtime = builder.tool(Tool::new("refund", "", Permission::Write, pay_back)).start().await?;
/// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
/// assert_eq!(outcome.actions[0].result["payee"], "c-1");
/// # Ok(()) });
/// ```
///
pub use reach_worker::ToolContext;

/// The error of a [`Tool`]'s function.
///
/// ```
/// # use agent_reach::example::{customer, Refund};
/// use agent_reach::{ItemKind, Permission, Tool, ToolError};
///
/// # agent_reach::example::build("", async |builder| {
/// fn error_of(status: u16) -> ToolError {
///     match status {
///         429 => ToolError::retryable("the bank is busy"),
///         422 => ToolError::rejected("the card has expired"),
///         401 => ToolError::fatal("our key was revoked"),
///         _ => ToolError::unknown("the bank did not say"),
///     }
/// }
///
/// let pay_back = |_: Refund, _| async { Err::<(), _>(error_of(504)) };
/// let runtime = builder.tool(Tool::new("refund", "", Permission::Write, pay_back)).start().await?;
/// let outcome = runtime.run(customer("Refund A-1, 20")).await?;
/// assert_eq!(outcome.pending[0].kind, ItemKind::UnknownOutcome);
/// # Ok(()) });
/// ```
///
pub use reach_worker::ToolError;

/// Code that runs before and after each call of a model or a tool.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelError, ModelReply, ModelRequest, ScriptedModel};
/// use agent_reach::Hook;
///
/// # agent_reach::example::build("", async |builder| {
/// struct HouseStyle;
///
/// impl Hook for HouseStyle {
///     async fn before_model(&self, request: &mut ModelRequest) -> Result<(), ModelError> {
///         request.instructions += "\nUse British spelling.";
///         Ok(())
///     }
/// }
///
/// let model = ScriptedModel::new([ModelReply::text("Hullo.")]);
/// let runtime = builder.model("default", model.clone()).hook(HouseStyle).start().await?;
/// runtime.run(customer("Hello")).await?;
/// assert!(model.requests()[0].instructions.ends_with("Use British spelling."));
/// # Ok(()) });
/// ```
///
pub use reach_worker::Hook;

/// One attempt at a call, as a [`Hook`] sees it.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Hook, ToolError, ToolUse};
///
/// # agent_reach::example::build("", async |builder| {
/// struct ReadOnly;
///
/// impl Hook for ReadOnly {
///     async fn before_tool(&self, call: &ToolUse) -> Result<(), ToolError> {
///         if call.write {
///             return Err(ToolError::rejected("the shop is closed for stocktaking"));
///         }
///         Ok(())
///     }
/// }
///
/// let runtime = builder.hook(ReadOnly).start().await?;
/// assert!(runtime.run(customer("Refund A-1, 20")).await?.actions.is_empty());
/// # Ok(()) });
/// ```
///
pub use reach_worker::ToolUse;

/// What came of one attempt at a call, as a [`Hook`] sees it.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{Hook, ToolError, ToolReply, ToolUse};
///
/// # agent_reach::example::build("", async |builder| {
/// struct FirstRow;
///
/// impl Hook for FirstRow {
///     async fn after_tool(&self, _: &ToolUse, reply: &mut ToolReply) -> Result<(), ToolError> {
///         if let Some(first) = reply.value.get(0) {
///             reply.value = first.clone();
///         }
///         Ok(())
///     }
/// }
///
/// let runtime = builder.hook(FirstRow).start().await?;
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// assert_eq!(runtime.journal().desk().calls(&run).await?[0].result["state"], "shipped");
/// # Ok(()) });
/// ```
///
pub use reach_worker::ToolReply;

/// A clock that a test can set, for [`RuntimeBuilder::clock`](crate::RuntimeBuilder::clock).
///
/// ```
/// # use agent_reach::example::{customer, DAY};
/// use std::time::UNIX_EPOCH;
/// use agent_reach::{Clock, Decision};
///
/// # agent_reach::example::build("", async |builder| {
/// let clock = Clock::starting_at(UNIX_EPOCH + 365 * DAY);
/// let runtime = builder.clock(clock.clone()).start().await?;
/// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
/// let draft = &waiting.pending[0];
///
/// // This tool's drafts expire after 24 hours.
/// clock.advance(2 * DAY);
/// assert!(runtime.decide(&draft.id, Decision::approve()).await.is_err());
///
/// clock.set(UNIX_EPOCH);
/// assert!(clock.now() < UNIX_EPOCH + DAY);
/// # Ok(()) });
/// ```
///
pub use reach_shared::clock::Clock;
