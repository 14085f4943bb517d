//! The chat widget and the demonstration shop: how they are served, and how they work in a real
//! browser. The browser's cases are in `tests/peers/widget/`.

use std::io::Read;

use reqwest::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, ETAG, IF_NONE_MATCH};
use serde_json::Value;

use crate::support::node::*;
use crate::support::*;

const CHANNEL: &str = "
[models.default]
provider = 'openai'
base_url = 'http://127.0.0.1:1'
model = 'never-asked'

[workers.desk]

[channels.site]
kind = 'web'
anonymous = true
context = { customer_id = 'sender.sub' }
";
const SAMPLE_CUSTOMERS: &str = "demo = [{ name = 'Ada', claims = { sub = 'c-1' } }]";

/// A client that takes each body as it is sent.
fn client() -> reqwest::Client {
    let builder = reqwest::Client::builder().no_proxy().no_gzip();
    builder.tls_certs_only([]).build().unwrap()
}

#[tokio::test]
async fn the_widget_is_one_script_under_30_kb_that_browsers_keep() {
    let world = World::on_sqlite().await;
    world.write("agents.toml", CHANNEL);
    let node = world.serve().await;
    let get = |encodings: &str| {
        let request = client().get(format!("{}/widget.js", node.url));
        request.header(ACCEPT_ENCODING, encodings)
    };

    let compressed = get("br, GZIP;q=0.8").send().await.unwrap();
    let headers = compressed.headers().clone();
    assert_eq!(headers[CONTENT_ENCODING], "gzip");
    let caching: Vec<_> = headers.get_all(CACHE_CONTROL).iter().collect();
    assert_eq!(
        caching,
        ["public, max-age=300, stale-while-revalidate=86400"]
    );
    let compressed = compressed.bytes().await.unwrap();
    assert!(compressed.len() < 30_000, "{} bytes", compressed.len());

    let mut script = String::new();
    let mut decoder = flate2::read::GzDecoder::new(&compressed[..]);
    decoder.read_to_string(&mut script).unwrap();
    assert_has(&script, &["window.ReachChat", "请输入消息"]);
    for encodings in ["identity", "gzip;q=0"] {
        let plain = get(encodings).send().await.unwrap();
        assert_eq!(plain.text().await.unwrap(), script);
    }

    let unchanged = get("gzip").header(IF_NONE_MATCH, &headers[ETAG]);
    assert_eq!(unchanged.send().await.unwrap().status(), 304);
    let outdated = get("gzip").header(IF_NONE_MATCH, "W/\"another\"");
    assert_eq!(outdated.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn the_demonstration_shop_opens_only_with_the_code_in_its_link() {
    let world = World::on_sqlite().await;
    world.write("agents.toml", format!("{CHANNEL}{SAMPLE_CUSTOMERS}"));
    let node = world.serve().await;
    let announced = node.out.nth(0, "console").await.unwrap();
    let link = announced["demo"].as_str().unwrap();
    let (_, code) = link.split_once("?code=").unwrap();
    let get = async |path: &str| answer(client().get(format!("{}{path}", node.url))).await;

    let (status, page) = answer(client().get(link)).await;
    assert_eq!(status, 200);
    assert_has(page.as_str().unwrap(), &["Ada", "data-token=\"ey"]);
    for path in ["/demo", "/demo/token"] {
        for query in ["", "?code=", &format!("?code={}", &code[1..])] {
            assert_refused(get(&format!("{path}{query}")).await, 403, "forbidden");
        }
        let unknown = get(&format!("{path}?code={code}&customer=1")).await;
        assert_refused(unknown, 404, "not_found");
    }

    let (_, fresh) = get(&format!("/demo/token?code={code}")).await;
    let token = fresh["token"].as_str().unwrap();
    for (path, key, status) in [
        ("/channels/site/messages", token, 200),
        ("/channels/site/messages", code, 401),
        ("/v1/runs", token, 401),
        ("/v1/runs", code, 401),
    ] {
        let request = client().get(format!("{}{path}", node.url));
        assert_eq!(answer(request.bearer_auth(key)).await.0, status, "{path}");
    }
}

#[tokio::test]
async fn without_sample_customers_there_is_no_demonstration_shop() {
    let world = World::on_sqlite().await;
    world.write("agents.toml", CHANNEL);
    let node = world.serve().await;
    let announced = node.out.nth(0, "console").await.unwrap();
    assert_eq!(announced["demo"], Value::Null);
    let page = answer(client().get(format!("{}/demo", node.url))).await;
    assert_refused(page, 404, "not_found");
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_customers_chat_from_a_page_of_another_origin() {
    crate::console::passes("widget/all.mjs", &[]).await;
}
