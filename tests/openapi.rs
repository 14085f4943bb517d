//! Tools from OpenAPI documents.

use agent_reach::{Status, Topology};
use serde_json::json;

use crate::support::*;

fn helpdesk(keys: &str) -> String {
    let spec = in_repository("tests/peers/helpdesk.yaml");
    format!(
        "{}[openapi.desk]\nspec = {spec:?}\nbase_url = \"$WORLD/api/\"\n{keys}\n",
        worker("desk", &["desk_*"], "")
    )
}

#[tokio::test]
async fn every_operation_is_a_tool_or_is_skipped_with_its_reason() {
    let world = World::new().await;
    world.topology(&helpdesk("[tools.desk_addLabel]\npermission = \"write\""));
    let checked = world.reach(&["check", "--json"]).await.json();
    let tools = checked["workers"][0]["tools"]
        .as_array()
        .unwrap()
        .iter()
        .map(|tool| (tool["name"].as_str().unwrap(), tool["permission"].clone()));
    let expected = json!({"desk_tickets_list": "read", "desk_createTicket": "approval", "desk_addLabel": "write", "desk_put_labels": "approval"});
    assert_eq!(serde_json::Value::from_iter(tools), expected);
    assert_has(
        checked["skipped"]["desk_attach"].as_str().unwrap(),
        &["multipart/form-data"],
    );
    assert_has(
        checked["skipped"]["desk_remote"].as_str().unwrap(),
        &["common.yaml", "leads nowhere"],
    );
    assert_eq!(
        world
            .topology(&helpdesk("operations = [\"tickets.*\"]"))
            .workers()[0]
            .tools
            .len(),
        1
    );
}

#[tokio::test]
async fn arguments_go_where_the_document_says() {
    let writes = ["createTicket", "put_labels", "addLabel"]
        .map(|name| format!("[tools.desk_{name}]\npermission = \"write\"\n"));
    let source = helpdesk(&format!(
        "api_key = \"KEY-123456\"\nidempotency_header = \"Request-Id\"\n{}",
        writes.concat()
    ));
    let model = calls([
        (
            "desk_tickets_list",
            json!({"team_id": "a/b", "tags": ["x", "y"], "state": ["open", "no"], "opened": {"after": 1}, "X-Trace": "t"}),
        ),
        (
            "desk_createTicket",
            json!({"team_id": "a", "title": "Hi", "hours": null, "parent": {"title": "Old"}}),
        ),
        ("desk_put_labels", json!({"body": ["a"]})),
        ("desk_addLabel", json!({"name": "a&b=c"})),
    ]);
    let world = World::new().await;
    assert_eq!(
        world.run(&source, &model, "Hi").await.actions.len(),
        3,
        "{:?}",
        last_results(&model)
    );
    let sent = world.server.sent("api");
    assert_eq!(
        sent[0].target,
        "/api/teams/a%2Fb/tickets?tags=x%2Cy&state=open&state=no&opened%5Bafter%5D=1"
    );
    assert_eq!(
        [&sent[0].headers["x-trace"], &sent[0].headers["x-key"]],
        ["t", "KEY-123456"]
    );
    assert_eq!(
        [&sent[1].body, &sent[2].body],
        [
            &json!({"title": "Hi", "hours": null, "parent": {"title": "Old"}}),
            &json!(["a"])
        ]
    );
    assert_eq!(
        ["request-id", "x-key"].map(|name| [1, 2].map(|n| sent[n].headers.contains_key(name))),
        [[true, false]; 2]
    );
    assert_eq!(sent[3].text, "name=a%26b%3Dc");
    assert_lacks(
        text_of(&model.requests()[0].tools),
        &["$ref", "allOf", "readOnly", "Request-Id"],
    );
}

#[tokio::test]
async fn what_the_document_forbids_or_a_request_cannot_carry_is_refused() {
    let world = World::new().await;
    for (tool, args, cause) in [
        (
            "desk_createTicket",
            json!({"team_id": "a", "title": "Hi", "hours": 0}),
            "`hours`",
        ),
        (
            "desk_createTicket",
            json!({"team_id": "a", "title": "Hi", "hours": 1, "id": 7}),
            "'id'",
        ),
        (
            "desk_tickets_list",
            json!({"team_id": "a", "X-Trace": "t\r\nX-Key: mine"}),
            "one line",
        ),
        (
            "desk_tickets_list",
            json!({"team_id": "a", "filter": {"state": "any"}}),
            "must not have the field",
        ),
    ] {
        let model = calls([(tool, args)]);
        world.run(&helpdesk(""), &model, "Hi").await;
        assert_has(&last_results(&model)[0], &["Not run", cause]);
    }
    assert_eq!(world.server.sent("api").len(), 0);
}

#[tokio::test]
async fn an_oauth_token_is_fetched_once_and_again_when_it_is_refused() {
    let world = World::new().await;
    world.server.replies(
        "token",
        ["TOKEN-first", "TOKEN-second"]
            .map(|token| (200, json!({"access_token": token, "expires_in": 3600}))),
    );
    world.server.on("api", |sent| async move {
        reply(
            if sent.turn == 2 { 401 } else { 200 },
            json!(sent.headers["authorization"].to_str().unwrap()),
        )
    });
    let model = calls(["a", "b", "c"].map(|team| ("desk_tickets_list", json!({"team_id": team}))));
    assert_ends(
        &world
            .run(
                &helpdesk("oauth = { client_id = \"me\", client_secret = \"SECRET-1\" }"),
                &model,
                "Hi",
            )
            .await,
        Status::Done,
        "",
    );
    assert_eq!(
        Vec::from_iter(world.server.sent("token").iter().map(|sent| &sent.text)),
        ["grant_type=client_credentials"; 2]
    );
    assert_eq!(
        world.server.sent("api")[3].headers["authorization"],
        "Bearer TOKEN-second"
    );
    assert_lacks(world.stored().await, &["TOKEN-", "SECRET-1"]);
}

#[tokio::test]
async fn a_wrong_import_names_its_cause() {
    let world = World::new().await;
    world.write("old.json", "\u{feff}{\"swagger\": \"2.0\"}");
    let base = "[models.default]\nprovider = \"custom\"\n".to_owned()
        + &helpdesk("").replace("$WORLD", "http://127.0.0.1");
    for (source, said) in [
        (base.replace("base_url", "# base_url"), "set `base_url`"),
        (
            base.replace("spec = ", "spec = \"old.json\" # "),
            "Swagger 2.0",
        ),
        (
            base.replace("desk_*", "desk_attach"),
            "cannot be imported: its body is multipart",
        ),
        (
            base.replace("tools = ", "max_permission = \"read\"\ntools = "),
            "may hold at most `read`",
        ),
        (
            base.clone() + "operations = [\"addLabl\"]",
            "did you mean `addLabel`",
        ),
        (
            base.clone() + "[tools.desk_addLabl]\ngrounded = [\"name\"]",
            "did you mean `desk_addLabel`",
        ),
    ] {
        assert_has(
            Topology::parse(&source, world.path("agents.toml"))
                .unwrap_err()
                .to_string(),
            &[said],
        );
    }
}
