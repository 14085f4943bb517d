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
    pub fn approve() -> Self {
        Self::new(Choice::Approved { args: None })
    }

    /// Lets a draft run with these arguments in place of all the model's. Bound ones cannot be
    /// changed.
    pub fn approve_with(args: Value) -> Self {
        Self::new(Choice::Approved { args: Some(args) })
    }

    /// Refuses a draft. The model is told the reason.
    pub fn reject(reason: impl Into<String>) -> Self {
        Self::new(Choice::Rejected {
            reason: reason.into(),
        })
    }

    /// Says that a write whose outcome was unknown took effect.
    pub fn happened() -> Self {
        Self::new(Choice::Happened)
    }

    /// Says that a write whose outcome was unknown did not take effect. It is sent again, unless
    /// its run was cancelled.
    pub fn not_happened() -> Self {
        Self::new(Choice::NotHappened)
    }

    /// Resolves an escalation with what to tell the customer.
    pub fn answer(text: impl Into<String>) -> Self {
        Self::new(Choice::Answered {
            answer: text.into(),
        })
    }

    /// Says who decided, for the audit. The default is `operator`. The name `customer` passes on
    /// the customer's own answer to a draft that was put to them.
    pub fn by(mut self, name: impl Into<String>) -> Self {
        self.ruling.by = name.into();
        self
    }
}
