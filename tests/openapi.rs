//! Tools from OpenAPI documents.

use agent_reach::{Status, Topology};
use serde_json::json;

use crate::support::*;

/// A worker that holds every operation of the sample helpdesk. `keys` go in its `[openapi]` table.
fn helpdesk(keys: &str) -> String {
    let worker = worker("desk", &["desk_*"], "");
    let spec = in_repository("tests/peers/helpdesk.yaml");
    format!("{worker}[openapi.desk]\nspec = {spec:?}\nbase_url = \"$WORLD/api/\"\n{keys}\n")
}

#[tokio::test]
async fn every_operation_is_a_tool_or_is_skipped_with_its_reason() {
    let world = World::new().await;
    world.topology(&helpdesk("[tools.desk_addLabel]\npermission = \"write\""));
    let checked = world.reach(&["check", "--json"]).await.json();

    let mut permissions = json!({});
    for tool in checked["workers"][0]["tools"].as_array().unwrap() {
        permissions[tool["name"].as_str().unwrap()] = tool["permission"].clone();
    }
    let expected = json!({
        "desk_tickets_list": "read",
        "desk_createTicket": "approval",
        "desk_addLabel": "write",
        "desk_put_labels": "approval",
    });
    assert_eq!(permissions, expected);

    let reason = |name: &str| checked["skipped"][name].as_str().unwrap();
    assert_has(reason("desk_attach"), &["multipart/form-data"]);
    assert_has(reason("desk_remote"), &["common.yaml", "leads nowhere"]);
}

#[tokio::test]
async fn only_the_chosen_operations_are_imported() {
    let world = World::new().await;
    let topology = world.topology(&helpdesk("operations = [\"tickets.*\"]"));
    assert_eq!(topology.workers()[0].tools.len(), 1);
}

#[tokio::test]
async fn arguments_go_where_the_document_says() {
    let mut keys = "api_key = \"KEY-123456\"\nidempotency_header = \"Request-Id\"\n".to_owned();
    for name in ["createTicket", "put_labels", "addLabel"] {
        keys += &format!("[tools.desk_{name}]\npermission = \"write\"\n");
    }
    let search = json!({
        "team_id": "a/b",
        "tags": ["x", "y"],
        "state": ["open", "no"],
        "opened": {"after": 1},
        "X-Trace": "t",
    });
    let ticket = json!({"team_id": "a", "title": "Hi", "hours": null, "parent": {"title": "Old"}});
    let model = calls([
        ("desk_tickets_list", search),
        ("desk_createTicket", ticket),
        ("desk_put_labels", json!({"body": ["a"]})),
        ("desk_addLabel", json!({"name": "a&b=c"})),
    ]);
    let world = World::new().await;
    let outcome = world.run(&helpdesk(&keys), &model, "Hi").await;
    assert_eq!(outcome.actions.len(), 3, "{:?}", last_results(&model));

    let sent = world.server.sent("api");
    let [list, create, put_labels, add_label] = &sent[..] else {
        panic!("{} requests were sent", sent.len());
    };
    assert_eq!(
        list.target,
        "/api/teams/a%2Fb/tickets?tags=x%2Cy&state=open&state=no&opened%5Bafter%5D=1"
    );
    assert_eq!(list.headers["x-trace"], "t");
    assert_eq!(list.headers["x-key"], "KEY-123456");
    let fields = json!({"title": "Hi", "hours": null, "parent": {"title": "Old"}});
    assert_eq!(create.body, fields);
    assert_eq!(put_labels.body, json!(["a"]));
    assert_eq!(add_label.text, "name=a%26b%3Dc");

    // Each of these headers goes only to the operations that ask for it.
    for header in ["request-id", "x-key"] {
        assert!(create.headers.contains_key(header), "{header}");
        assert!(!put_labels.headers.contains_key(header), "{header}");
    }
    let offered = text_of(&model.requests()[0].tools);
    assert_lacks(offered, &["$ref", "allOf", "readOnly", "Request-Id"]);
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
    let grant = |token: &str| (200, json!({"access_token": token, "expires_in": 3600}));
    let grants = [grant("TOKEN-first"), grant("TOKEN-second")];
    world.server.replies("token", grants);
    // The API refuses one request, and echoes the token, which must then not be stored.
    world.server.on("api", |sent| async move {
        let status = if sent.turn == 2 { 401 } else { 200 };
        let token = sent.headers["authorization"].to_str().unwrap();
        reply(status, json!(token))
    });
    let model = calls(["a", "b", "c"].map(|team| ("desk_tickets_list", json!({"team_id": team}))));
    let source = helpdesk("oauth = { client_id = \"me\", client_secret = \"SECRET-1\" }");
    assert_ends(&world.run(&source, &model, "Hi").await, Status::Done, "");

    let token_requests = world.server.sent("token");
    let bodies: Vec<_> = token_requests.iter().map(|sent| &sent.text).collect();
    assert_eq!(bodies, ["grant_type=client_credentials"; 2]);
    let retried = &world.server.sent("api")[3];
    assert_eq!(retried.headers["authorization"], "Bearer TOKEN-second");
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
        let error = Topology::parse(&source, world.path("agents.toml")).unwrap_err();
        assert_has(error.to_string(), &[said]);
    }
}
