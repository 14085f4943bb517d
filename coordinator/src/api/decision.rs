//! A person's decision on an inbox item, as a program states it.

use reach_shared::journal::event::{Choice, Ruling};
use serde_json::Value;

/// A person's decision on an inbox item, for [`Runtime::decide`](crate::Runtime::decide).
///
/// ```
/// use agent_reach::Decision;
///
/// let decision = Decision::reject("The parcel was signed for.").by("support-lead");
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Decision {
    pub(crate) ruling: Ruling,
}

impl Decision {
    fn new(choice: Choice) -> Self {
        let ruling = Ruling::new(choice, "operator");
        Self { ruling }
    }

    /// Lets a draft run as it is.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// let outcome = runtime.decide(&draft.id, Decision::approve()).await?;
    /// assert_eq!(outcome.actions[0].args["amount"], 120);
    /// # Ok(()) });
    /// ```
    pub fn approve() -> Self {
        Self::new(Choice::Approved { args: None })
    }

    /// Lets a draft run with these arguments in place of all the model's. Bound ones cannot be
    /// changed.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    /// use serde_json::json;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// let less = Decision::approve_with(json!({"order_id": "A-1", "amount": 60}));
    /// let outcome = runtime.decide(&draft.id, less).await?;
    /// assert_eq!(outcome.actions[0].args["amount"], 60);
    /// # Ok(()) });
    /// ```
    pub fn approve_with(args: Value) -> Self {
        Self::new(Choice::Approved { args: Some(args) })
    }

    /// Refuses a draft. The model is told the reason.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// let outcome = runtime.decide(&draft.id, Decision::reject("It was signed for.")).await?;
    /// assert!(outcome.actions.is_empty());
    /// # Ok(()) });
    /// ```
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::new(Choice::Rejected {
            reason: reason.into(),
        })
    }

    /// Says that a write whose outcome was unknown took effect.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// // The bank does not say what became of this refund.
    /// let waiting = runtime.run(customer("Refund A-9, 20")).await?;
    /// let doubt = &waiting.pending[0];
    /// let outcome = runtime.decide(&doubt.id, Decision::happened()).await?;
    /// assert_eq!(outcome.actions.len(), 1);
    /// # Ok(()) });
    /// ```
    pub fn happened() -> Self {
        Self::new(Choice::Happened)
    }

    /// Says that a write whose outcome was unknown did not take effect. It is sent again, unless
    /// its run was cancelled.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::{AuditFilter, Decision};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// // The bank does not say what became of this refund.
    /// let waiting = runtime.run(customer("Refund A-9, 20")).await?;
    /// let doubt = &waiting.pending[0];
    /// runtime.decide(&doubt.id, Decision::not_happened()).await?;
    /// let audit = runtime.journal().audit(AuditFilter::default()).await?;
    /// assert_eq!(audit[0].attempts, 2);
    /// # Ok(()) });
    /// ```
    pub fn not_happened() -> Self {
        Self::new(Choice::NotHappened)
    }

    /// Resolves an escalation with what to tell the customer.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::Decision;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let escalated = runtime.run(customer("I want a person.")).await?;
    /// let answer = Decision::answer("Lin here. How can I help?");
    /// let outcome = runtime.decide(&escalated.pending[0].id, answer).await?;
    /// assert_eq!(outcome.answer.as_deref(), Some("Lin here. How can I help?"));
    /// # Ok(()) });
    /// ```
    pub fn answer(text: impl Into<String>) -> Self {
        Self::new(Choice::Answered {
            answer: text.into(),
        })
    }

    /// Says who decided, for the audit. The default is `operator`. The name `customer` passes on
    /// the customer's own answer to a draft that was put to them.
    ///
    /// ```
    /// # use agent_reach::example::customer;
    /// use agent_reach::{AuditFilter, Decision};
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let waiting = runtime.run(customer("Refund A-1, 120")).await?;
    /// let draft = &waiting.pending[0];
    /// runtime.decide(&draft.id, Decision::approve().by("Lin")).await?;
    /// let audit = runtime.journal().audit(AuditFilter::default()).await?;
    /// assert_eq!(audit[0].approved_by.as_deref(), Some("Lin"));
    /// # Ok(()) });
    /// ```
    pub fn by(mut self, name: impl Into<String>) -> Self {
        self.ruling.by = name.into();
        self
    }
}
