//! `reach chat`: each line of standard input is one turn of a conversation.

use std::io::{self, IsTerminal};

use console::style;

use super::run;
use crate::args::RequestOptions;
use crate::exit::{self, Result};
use crate::output;
use crate::prompt::{Prompt, Typed};
use crate::session::Session;

pub(super) async fn chat(session: &Session, mut options: RequestOptions) -> Result {
    let id = options
        .conversation
        .get_or_insert_with(run::new_conversation_id);
    let is_interactive = io::stdin().is_terminal();
    let hint = if is_interactive {
        " Ctrl-D ends it."
    } else {
        ""
    };
    output::note(
        style(format!("Conversation {id}.{hint}"))
            .dim()
            .for_stderr(),
    );

    let mut prompt = Prompt::open();
    loop {
        match prompt.next(session).await? {
            Typed::Stop => return Ok(exit::INTERRUPTED),
            Typed::End => return Ok(exit::OK),
            Typed::Line(text) if text.is_empty() => {}
            Typed::Line(text) => {
                run::turn(session, &options, &text).await?;
            }
        }
    }
}
