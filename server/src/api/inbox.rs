//! What waits for a person.

use agent_reach::{Approver, Decision, InboxFilter, InboxItem, Outcome};
use axum::extract::State;
use axum::http::StatusCode;
use axum::{Extension, Json};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::runs::{Answer, SETTLED, UNDER_WAY, own, soon};
use crate::Server;
use crate::auth::{Access, Caller, operators_only};
use crate::error::{Refusal, Result};
use crate::extract::{Body, Page, Paging, Path, Query};
use crate::routes::{Route, Routes};

pub(super) fn add(routes: &mut Routes) {
    use Access::{AnyKey, Operator};
    let gives = |route: Route<'_>| {
        route
            .gives::<Outcome>(200, SETTLED)
            .gives::<Outcome>(202, UNDER_WAY);
    };
    routes
        .add(
            "GET /v1/inbox listInbox",
            Operator,
            "Lists what waits for a person, oldest first.",
            list,
        )
        .query::<Paging>()
        .gives::<Page<InboxItem>>(200, "A page.");
    gives(
        routes
            .add(
                "POST /v1/inbox/{id}/approve approveItem",
                AnyKey,
                "Lets a draft run. A client may give only its own customer's confirmation.",
                approve,
            )
            .body::<Approval>(),
    );
    gives(
        routes
            .add(
                "POST /v1/inbox/{id}/reject rejectItem",
                AnyKey,
                "Refuses a draft. A client may give only its own customer's refusal.",
                reject,
            )
            .body::<Rejection>(),
    );
    gives(
        routes
            .add(
                "POST /v1/inbox/{id}/resolve resolveItem",
                Operator,
                "Says what became of a write, or answers an escalation.",
                resolve,
            )
            .body::<Resolution>(),
    );
}

async fn list(
    State(server): State<Server>,
    Query(paging): Query<Paging>,
) -> Result<Json<Page<InboxItem>>> {
    let mut filter = InboxFilter::default();
    (filter.after, filter.limit) = (paging.cursor.clone(), Some(paging.wanted()?));
    Ok(paging.page(server.journal().inbox(filter).await?, |item| {
        item.id.clone()
    }))
}

async fn decide(server: &Server, caller: &Caller, id: &str, decision: Decision) -> Result<Answer> {
    let mut by = caller.name.clone();
    if caller.only_own().is_some() {
        let run = id.rsplit_once('-').map_or(id, |(run, _)| run);
        own(server, caller, run)
            .await
            .map_err(|_| operators_only())?;
        match server
            .journal()
            .outcome(run)
            .await?
            .pending
            .iter()
            .find(|item| item.id == id)
        {
            Some(item) if item.approver == Approver::Customer => by = format!("customer of {by}"),
            Some(_) => return Err(operators_only()),
            None => {
                return Err(Refusal::new(
                    StatusCode::CONFLICT,
                    format!("{id} is not open; nothing was changed"),
                ));
            }
        }
    }
    let run = server
        .runtime()
        .submit_decision(id, decision.by(by))
        .await?;
    soon(server, caller, run.id(), run.outcome()).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Approval {
    /// For operators: arguments in place of all the model's.
    args: Option<Map<String, Value>>,
}

async fn approve(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Approval { args }): Body<Approval>,
) -> Result<Answer> {
    if args.is_some() && caller.only_own().is_some() {
        return Err(operators_only());
    }
    decide(
        &server,
        &caller,
        &id,
        args.map_or_else(Decision::approve, |args| {
            Decision::approve_with(args.into())
        }),
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Rejection {
    /// What the model is told.
    reason: Option<String>,
}

async fn reject(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(Rejection { reason }): Body<Rejection>,
) -> Result<Answer> {
    decide(
        &server,
        &caller,
        &id,
        Decision::reject(reason.as_deref().unwrap_or("no reason was given")),
    )
    .await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Resolution {
    /// For an unknown outcome. A write that did not happen is sent again.
    #[serde(rename = "as")]
    finding: Option<Finding>,
    /// For an escalation: what to tell the customer.
    answer: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum Finding {
    Happened,
    #[serde(alias = "not_happened")]
    NotHappened,
}

async fn resolve(
    State(server): State<Server>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    Body(resolution): Body<Resolution>,
) -> Result<Answer> {
    let decision = match (resolution.finding, resolution.answer) {
        (Some(Finding::Happened), None) => Decision::happened(),
        (Some(Finding::NotHappened), None) => Decision::not_happened(),
        (None, Some(answer)) => Decision::answer(answer),
        _ => return Err(Refusal::invalid("give either `as` or `answer`")),
    };
    decide(&server, &caller, &id, decision).await
}
