//! Takes a customer's rating of an answer.

use reach_shared::topology::Topology;
use reach_store::{Feedback, Rating, Store};

use crate::error::Error;
use crate::records;

const MAX_COMMENT_CHARS: usize = 2000;

pub(crate) async fn rate(
    store: &Store,
    topology: &Topology,
    run: &str,
    rating: Rating,
    comment: Option<&str>,
) -> Result<Feedback, Error> {
    let comment = comment.map(str::trim).filter(|comment| !comment.is_empty());
    let mut comment = comment.map(String::from);
    if let Some(comment) = &mut comment {
        if comment.chars().count() > MAX_COMMENT_CHARS {
            let message = format!("a comment may have up to {MAX_COMMENT_CHARS} characters");
            return Err(Error::Invalid(message));
        }
        topology.file.privacy.drop_from(comment);
    }

    let state = records::load(store, &run.into()).await?;
    if state.answered_at.is_none() {
        return Err(Error::Invalid(format!("{run} has no answer to rate")));
    }
    let rated = store
        .ratings()
        .rate(&state.id, rating, comment, store.now())
        .await?;
    rated.ok_or_else(|| Error::no_run(run))
}
