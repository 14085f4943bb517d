//! Answers what Open WebUI asks its model for itself: a chat's title, its tags, follow-ups and more.
//!
//! Such a request quotes the chat. As a run it would be carried out like the customer's own words,
//! a second time and writes included. So it gets a fixed answer, and no model sees it. Nothing but
//! its wording tells it from a customer's message.

use serde_json::json;

/// Open WebUI's prompts begin with this. So does its prompt for a question about attached files,
/// which is a real request, and which does not speak of the chat's history.
const TASK_HEADING: &str = "### Task";

const HISTORY_TAG: &str = "<chat_history>";

/// How its prompts begin that want plain text: for an emoji, and for merging several answers.
const PLAIN_PROMPTS: [&str; 2] = [
    "Your task is to reflect the speaker's",
    "You have been provided with a set of responses",
];

/// How the system message begins with which it asks whether to use one of its own tools.
const TOOLS_PROMPT: &str = "Available Tools:";

const TITLE_CHARS: usize = 40;

/// The answer to a request with this system message and no other but `input`, if it is a chore.
pub(super) fn answer(system: &str, input: &str) -> Option<String> {
    let input = input.trim_start();
    if PLAIN_PROMPTS.iter().any(|start| input.starts_with(start)) {
        return Some(String::new());
    }
    let is_about_tools = system.starts_with(TOOLS_PROMPT) && system.contains("\"tool_calls\"");
    if !is_about_tools && !is_about_the_history(input) {
        return None;
    }
    // Each chore reads its own key, so one object answers them all.
    let answer = json!({
        "title": title(input),
        "tags": [],
        "follow_ups": [],
        "queries": [],
        "text": "",
        "tool_calls": [],
    });
    Some(answer.to_string())
}

fn is_about_the_history(input: &str) -> bool {
    let Some(task) = input.strip_prefix(TASK_HEADING) else {
        return false;
    };
    let statement = task.trim_start_matches(':').trim_start().lines().next();
    task.contains(HISTORY_TAG) || statement.is_some_and(|line| line.contains("chat history"))
}

/// The start of the first thing that the quoted history has from the user.
fn title(input: &str) -> String {
    let history = input.split_once(HISTORY_TAG).unwrap_or_default().1;
    let mut lines = history.lines();
    let said = lines.find_map(|line| line.trim_start().strip_prefix("USER: "));
    said.unwrap_or("Chat").chars().take(TITLE_CHARS).collect()
}
