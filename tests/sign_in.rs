//! Tests of the router inside an application with its own sign-in. They run the example's own code.

#[path = "../examples/sign-in/app.rs"]
mod app;
#[path = "../examples/sign-in/desk.rs"]
mod desk;

use agent_reach::Runtime;
use agent_reach::build::ModelBuilder;
use agent_reach::model::{ModelReply, ScriptedModel};
use axum::{Extension, Router};
use reach_server::{Server, SignedIn};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use self::app::{Account, Sessions};
use crate::support::*;

/// The example's application, whose model asks for one refund and then answers.
struct Site {
    url: String,
    runtime: Runtime,
    sessions: Sessions,
    _world: World,
}

impl Site {
    async fn start(order: &str, amount: u32) -> Self {
        let world = World::on_sqlite().await;
        let topology = desk::topology(&world.path(""), ModelBuilder::custom("default")).unwrap();
        let refund = ModelReply::call("refund", json!({"order_id": order, "amount": amount}));
        let model = ScriptedModel::new([refund, say("Done.")]);
        let builder = Runtime::builder(topology).model("default", model);
        let runtime = builder.start().await.unwrap();
        let sessions = Sessions::default();
        let server = Server::new(runtime.clone());
        let url = listen(app::router(runtime.clone(), &server, sessions.clone())).await;
        Self {
            url,
            runtime,
            sessions,
            _world: world,
        }
    }

    /// Follows a new link, and returns the cookie that it gives.
    async fn sign_in(&self, account: Account) -> String {
        let link = self.sessions.invite(account).unwrap();
        let response = self.request(Method::GET, &link, "").send().await.unwrap();
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert_eq!(send(self.request(Method::GET, &link, "")).await.0, 401);
        cookie.split(';').next().unwrap().to_owned()
    }

    fn request(&self, method: Method, path: &str, cookie: &str) -> RequestBuilder {
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        let request = client
            .build()
            .unwrap()
            .request(method, format!("{}{path}", self.url));
        request.header("cookie", cookie)
    }

    fn post(&self, path: &str, cookie: &str, body: Value) -> RequestBuilder {
        let request = self.request(Method::POST, path, cookie);
        request
            .header("content-type", "application/json")
            .body(body.to_string())
    }

    /// Has the customer `c-1` ask, and returns the path that approves the draft.
    async fn draft(&self) -> String {
        let customer = self.sign_in(Account::Customer("c-1".into())).await;
        let (_, view) = send(self.post("/chat", &customer, json!({"text": "Refund it."}))).await;
        assert_eq!(view["status"], "waiting");
        assert_lacks(view.to_string(), &["over 100", "pending", "c-1"]);
        let inbox = self
            .runtime
            .journal()
            .inbox(Default::default())
            .await
            .unwrap();
        format!("/reach/v1/inbox/{}/approve", inbox[0].id)
    }
}

async fn listen(app: Router) -> String {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, app).into_future());
    url
}

async fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().await.unwrap();
    let status = response.status().as_u16();
    let text = response.text().await.unwrap();
    (status, text.parse().unwrap_or(Value::String(text)))
}

#[tokio::test]
async fn staff_approve_under_their_own_name_and_customers_cannot() {
    let site = Site::start("A-2", 120).await;
    let approve = site.draft().await;
    let customer = site.sign_in(Account::Customer("c-1".into())).await;
    for cookie in ["", "session=guessed", &customer] {
        assert_eq!(send(site.post(&approve, cookie, json!({}))).await.0, 401);
        assert_eq!(
            send(site.request(Method::GET, "/reach/v1/runs", cookie))
                .await
                .0,
            401
        );
        let (_, page) = send(site.request(Method::GET, "/reach/", cookie)).await;
        assert_lacks(page.to_string(), &["data-signed-in"]);
    }
    assert_eq!(
        send(site.post("/chat", "", json!({"text": "Hi"}))).await.0,
        401
    );

    let lead = site.sign_in(Account::Staff("林".into())).await;
    let (_, page) = send(site.request(Method::GET, "/reach/", &lead)).await;
    assert_has(page.to_string(), &["data-signed-in"]);
    let (_, outcome) = send(site.post(&approve, &lead, json!({}))).await;
    assert_eq!(outcome["actions"][0]["result"], "120 paid back for A-2");
    let audit = site
        .runtime
        .journal()
        .audit(Default::default())
        .await
        .unwrap();
    assert_eq!(audit[0].approved_by.as_deref(), Some("林"));
}

#[tokio::test]
async fn a_customer_cannot_say_who_they_are() {
    let site = Site::start("B-1", 15).await;
    let customer = site.sign_in(Account::Customer("c-1".into())).await;
    let message = json!({"text": "Refund B-1.", "context": {"customer_id": "c-2"}});
    let (_, view) = send(site.post("/chat", &customer, message)).await;
    let journal = site.runtime.journal();
    let run = view["run"].as_str().unwrap();
    assert!(journal.outcome(run).await.unwrap().actions.is_empty());
    assert_has(
        text_of(journal.trace(run).await.unwrap()),
        &["no such order"],
    );
}

#[tokio::test]
async fn another_sites_page_cannot_use_an_operators_cookie() {
    let site = Site::start("A-2", 120).await;
    let approve = site.draft().await;
    let lead = site.sign_in(Account::Staff("Lin".into())).await;
    for (header, value) in [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("origin", "https://other.example"),
        ("origin", "null"),
    ] {
        let request = site.post(&approve, &lead, json!({})).header(header, value);
        assert_eq!(send(request).await.0, 403, "{value}");
    }
    let own = site
        .post(&approve, &lead, json!({}))
        .header("origin", &site.url);
    assert_eq!(send(own).await.1["status"], "done");
}

#[tokio::test]
async fn a_signed_in_caller_has_only_their_role_and_no_reserved_name() {
    let world = World::new().await;
    let runtime = world.start(&worker("desk", &[], ""), &script([])).await;
    for (signed_in, path, status) in [
        (SignedIn::client("shop"), "runs", 200),
        (SignedIn::client("shop"), "inbox", 403),
        (SignedIn::client("shop:7"), "runs", 403),
        (SignedIn::operator("Lin"), "inbox", 200),
        (SignedIn::operator("customer"), "inbox", 403),
        (SignedIn::operator(" "), "inbox", 403),
    ] {
        let router = Server::new(runtime.clone()).router();
        let url = listen(router.layer(Extension(signed_in.clone()))).await;
        let request = reqwest::Client::new().get(format!("{url}/v1/{path}"));
        assert_eq!(send(request).await.0, status, "{signed_in:?} {path}");
    }
}
