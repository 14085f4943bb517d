//! For programs that bring their own model, and for tests.

/// What [`RuntimeBuilder::model`](crate::RuntimeBuilder::model) takes.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{Model, ModelError, ModelReply, ModelRequest};
///
/// # agent_reach::example::build("", async |builder| {
/// struct Parrot;
///
/// impl Model for Parrot {
///     async fn complete(&self, request: &ModelRequest) -> Result<ModelReply, ModelError> {
///         Ok(ModelReply::text(&request.instructions[..4]))
///     }
/// }
///
/// let runtime = builder.model("default", Parrot).start().await?;
/// assert_eq!(runtime.run(customer("Hello")).await?.answer.as_deref(), Some("Help"));
/// # Ok(()) });
/// ```
///
pub use reach_worker::Model;

/// The error of a [`Model`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelError, ScriptedModel};
/// use agent_reach::Status;
///
/// # agent_reach::example::build("", async |builder| {
/// fn error_of(status: u16) -> ModelError {
///     match status {
///         402 => ModelError::exhausted("the balance is empty"),
///         413 => ModelError::overflow("the prompt is too long"),
///         429 => ModelError::throttled("too many requests", None),
///         500.. => ModelError::retryable("the provider is down"),
///         _ => ModelError::fatal("the key is wrong"),
///     }
/// }
///
/// let model = ScriptedModel::from_fn(|_| Err(error_of(401)));
/// let runtime = builder.model("default", model).start().await?;
/// assert_eq!(runtime.run(customer("Hello")).await?.status, Status::Failed);
/// # Ok(()) });
/// ```
///
pub use reach_worker::ModelError;

/// The [`Model`] for tests.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelReply, ScriptedModel};
/// use serde_json::json;
///
/// # agent_reach::example::build("", async |builder| {
/// let model = ScriptedModel::new([
///     ModelReply::call("track", json!({"order_id": "A-1"})),
///     ModelReply::text("It has shipped."),
/// ]);
/// let runtime = builder.model("default", model.clone()).start().await?;
/// runtime.run(customer("Where is my order?")).await?;
/// assert_eq!(model.requests().len(), 2);
/// # Ok(()) });
/// ```
///
pub use reach_worker::ScriptedModel;

/// What a [`Model`] is asked.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelReply, ScriptedModel};
///
/// # agent_reach::example::build("", async |builder| {
/// let model = ScriptedModel::new([ModelReply::text("Hello.")]);
/// let runtime = builder.model("default", model.clone()).start().await?;
/// let run = runtime.run(customer("Hello")).await?.run;
/// let request = model.requests().remove(0);
/// assert_eq!(request.run, Some(run));
/// assert_eq!(request.task, Some(1));
/// assert_eq!(request.worker.as_deref(), Some("desk"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::model::message::ModelRequest;

/// One of a [`ModelRequest`]'s `messages`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{Message, ModelReply, ScriptedModel};
///
/// # agent_reach::example::build("", async |builder| {
/// let model = ScriptedModel::new([ModelReply::text("Hello.")]);
/// let runtime = builder.model("default", model.clone()).start().await?;
/// let run = runtime.run(customer("Hello")).await?.run;
/// let request = model.requests().remove(0);
/// assert!(matches!(&request.messages[0], Message::User(text) if text.ends_with("Hello")));
/// assert!(matches!(Message::tool("call-1", "shipped"), Message::Tool { .. }));
/// # Ok(()) });
/// ```
///
pub use reach_shared::model::message::Message;

/// One of a [`ModelRequest`]'s `tools`.
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelReply, ScriptedModel, ToolSpec};
/// use serde_json::json;
///
/// # agent_reach::example::build("", async |builder| {
/// let model = ScriptedModel::new([ModelReply::text("Hello.")]);
/// let runtime = builder.model("default", model.clone()).start().await?;
/// let run = runtime.run(customer("Hello")).await?.run;
/// let request = model.requests().remove(0);
/// let refund = request.tools.iter().find(|tool| tool.name == "refund").unwrap();
/// assert_eq!(refund.parameters["properties"]["amount"]["type"], "integer");
/// assert_eq!(ToolSpec::new("ping", "Checks the line.", json!({})).name, "ping");
/// # Ok(()) });
/// ```
///
pub use reach_shared::model::message::ToolSpec;

/// The `before_choices` of a [`ModelRequest`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::model::{ModelReply, ScriptedModel};
///
/// # agent_reach::example::build("", async |builder| {
/// let model = ScriptedModel::new([ModelReply::text("Hello.")]);
/// let runtime = builder.model("default", model.clone()).start().await?;
/// let run = runtime.run(customer("Hello")).await?.run;
/// let request = model.requests().remove(0);
/// let cacheable = match &request.before_choices {
///     Some(before) => &before.instructions,
///     None => &request.instructions,
/// };
/// assert!(cacheable.starts_with("Help customers."));
/// # Ok(()) });
/// ```
///
pub use reach_shared::model::message::BeforeChoices;

/// What a [`Model`] answers.
///
/// ```
/// use agent_reach::model::ModelReply;
/// use serde_json::json;
///
/// let reply = ModelReply::call("track", json!({"order_id": "A-1"}))
///     .and_call("track", json!({"order_id": "A-2"}))
///     .with_usage(900, 40);
/// assert_eq!(reply.calls.len(), 2);
/// assert!(ModelReply::text("Hello.").calls.is_empty());
/// ```
///
pub use reach_shared::model::message::ModelReply;

/// One of a [`ModelReply`]'s `calls`.
///
/// ```
/// use agent_reach::model::{ModelReply, ToolCall};
/// use serde_json::json;
///
/// let mut reply = ModelReply::default();
/// reply.calls.push(ToolCall::new("", "track", r#"{"order_id":"A-1"}"#));
/// assert_eq!(reply, ModelReply::call("track", json!({"order_id": "A-1"})));
/// ```
///
pub use reach_shared::model::message::ToolCall;

/// The `usage` of a [`ModelReply`], or of a whole run.
///
/// ```
/// use agent_reach::model::{ModelReply, Usage};
///
/// let mut total = Usage::default();
/// total += ModelReply::text("Hello.").with_usage(900, 40).usage;
/// assert_eq!(total.tokens(), 940);
/// ```
///
pub use reach_shared::model::message::Usage;

/// What [`RuntimeBuilder::on_progress`](crate::RuntimeBuilder::on_progress) is told.
///
/// ```
/// use agent_reach::model::Progress;
///
/// let progress = Progress::new("Downloading", 25, 100);
/// assert!(progress.done < progress.total);
/// ```
///
pub use reach_shared::model::message::Progress;
