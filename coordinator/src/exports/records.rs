//! The types in which a [`Journal`](crate::Journal) lists what is stored.

/// One of [`Journal::runs`](crate::Journal::runs).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::RunFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let runs = runtime.journal().runs(RunFilter::default()).await?;
/// assert_eq!(runs[0].context["customer_id"], "c-1");
/// # Ok(()) });
/// ```
///
pub use reach_store::RunSummary;

/// One of [`Journal::trace`](crate::Journal::trace).
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let events = runtime.journal().trace(&run).await?;
/// assert_eq!(events[0].data["input"], "Where is A-1?");
/// # Ok(()) });
/// ```
///
pub use reach_store::Event;

/// The `phase` of an [`Event`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::Phase;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// let events = runtime.journal().trace(&run).await?;
/// let reply = events.iter().find(|event| event.kind == "model_replied").unwrap();
/// assert_eq!(reply.phase, Some(Phase::Plan));
/// assert_eq!(Phase::Plan.as_str(), "plan");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::Phase;

/// One of [`Journal::audit`](crate::Journal::audit).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::AuditFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 20")).await?;
/// let audit = runtime.journal().audit(AuditFilter::default()).await?;
/// assert_eq!(audit[0].args["amount"], 20);
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::AuditEntry;

/// The `status` of an [`AuditEntry`].
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::{AuditFilter, WriteStatus};
///
/// # agent_reach::example::run("", async |runtime| {
/// runtime.run(customer("Refund A-1, 120")).await?;
/// let audit = runtime.journal().audit(AuditFilter::default()).await?;
/// assert_eq!(audit[0].status, WriteStatus::Pending);
/// assert_eq!(audit[0].status.as_str(), "pending");
/// # Ok(()) });
/// ```
///
pub use reach_shared::journal::outcome::WriteStatus;

/// The result of [`Journal::forget`](crate::Journal::forget).
///
/// ```
/// # use agent_reach::example::customer;
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// runtime.idle().await;
/// let erased = runtime.journal().forget("customer_id", "c-1").await?;
/// assert_eq!(erased.runs, 1);
/// assert_eq!(erased.memories, 1);
/// # Ok(()) });
/// ```
///
pub use reach_store::Erased;

/// The name under which a conversation is stored.
///
/// ```
/// use agent_reach::ConversationId;
///
/// let id = ConversationId::of_client("shop", "7");
/// assert_eq!(id.as_str(), "shop:7");
/// assert_eq!(id.client(), Some("shop"));
/// assert_eq!(id.name_for("shop"), "7");
/// ```
///
pub use reach_shared::id::ConversationId;

/// One of [`Journal::memories`](crate::Journal::memories).
///
/// ```
/// # use agent_reach::example::customer;
/// use agent_reach::MemoryFilter;
///
/// # agent_reach::example::run("", async |runtime| {
/// let run = runtime.run(customer("Where is A-1?")).await?.run;
/// runtime.idle().await;
/// let memories = runtime.journal().memories(MemoryFilter::default()).await?;
/// assert_eq!(memories[0].run, run);
/// # Ok(()) });
/// ```
///
pub use reach_worker::learning::memory::Memory;

/// One of [`Journal::cards`](crate::Journal::cards).
///
/// ```
/// use agent_reach::NewCard;
///
/// # agent_reach::example::run("", async |runtime| {
/// let journal = runtime.journal();
/// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
/// let card = journal.add_cards([new]).await?.remove(0);
/// assert_eq!(card.scene, "A parcel is late");
/// assert_eq!(card.use_count, 0);
/// # Ok(()) });
/// ```
///
pub use reach_worker::learning::card::Card;

/// What [`Journal::add_cards`](crate::Journal::add_cards) takes.
///
/// ```
/// use agent_reach::NewCard;
///
/// # agent_reach::example::run("", async |runtime| {
/// let mut card = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
/// card.worker = Some("desk".into());
/// let added = runtime.journal().add_cards([card]).await?;
/// assert_eq!(added[0].worker.as_deref(), Some("desk"));
/// # Ok(()) });
/// ```
///
pub use reach_shared::card::NewCard;

/// What [`Journal::edit_card`](crate::Journal::edit_card) takes.
///
/// ```
/// use agent_reach::{CardEdit, NewCard};
///
/// # agent_reach::example::run("", async |runtime| {
/// let journal = runtime.journal();
/// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
/// let card = journal.add_cards([new]).await?.remove(0);
/// let mut edit = CardEdit::default();
/// edit.rule = Some("Apologise, then track it.".into());
/// assert_eq!(journal.edit_card(card.id, edit).await?.scene, card.scene);
/// # Ok(()) });
/// ```
///
pub use reach_shared::card::CardEdit;

/// The `status` of a [`Card`].
///
/// ```
/// use agent_reach::NewCard;
///
/// # agent_reach::example::run("", async |runtime| {
/// let journal = runtime.journal();
/// let new = NewCard::new("A parcel is late", "Track it first.", "Guessing a date.");
/// let card = journal.add_cards([new]).await?.remove(0);
/// let retired = journal.retire_card(card.id).await?;
/// assert_eq!(retired.status.as_str(), "retired");
/// # Ok(()) });
/// ```
///
pub use reach_shared::card::CardStatus;
