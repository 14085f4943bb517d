//! Tests of the files that users save and open: their encodings, their size cap, and the cells of
//! spreadsheets.

use agent_reach::file::{ReadError, guard_cell, read_text};
use agent_reach::{Request, Runtime, Topology};
use serde_json::json;

use crate::support::{World, assert_has, offered, say, script};

const MIB: usize = 1 << 20;

/// Text as UTF-16 with a byte order mark, in the byte order that `to_bytes` gives.
fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    let marked = format!("\u{feff}{text}");
    marked.encode_utf16().flat_map(to_bytes).collect()
}

#[tokio::test]
async fn a_topology_its_instructions_and_its_openapi_document_may_be_utf16() {
    let world = World::on_sqlite().await;
    let topology = r#"
        [models.default]
        provider = "openai"
        model = "test"
        base_url = "http://127.0.0.1:1/v1"

        [openapi.shop]
        spec = "shop.json"
        base_url = "http://127.0.0.1:1"

        [workers.desk]
        description = "客服"
        instructions_file = "desk.md"
        tools = ["shop_*"]
    "#;
    let document = json!({
        "openapi": "3.0.0",
        "paths": {"/orders": {"get": {"operationId": "orders", "summary": "订单"}}},
    });
    world.write("agents.toml", utf16(topology, u16::to_le_bytes));
    world.write("desk.md", utf16("请简短回答。", u16::to_be_bytes));
    world.write("shop.json", utf16(&document.to_string(), u16::to_le_bytes));

    let topology = Topology::load(world.path("agents.toml")).unwrap();
    assert_eq!(topology.workers()[0].description, "客服");

    let model = script([say("Done.")]);
    let builder = Runtime::builder(topology).model("default", model.clone());
    let runtime = builder.start().await.unwrap();
    runtime.run(Request::new("Hi")).await.unwrap();
    let request = &model.requests()[0];
    assert!(request.instructions.starts_with("请简短回答。"));
    assert_eq!(offered(request), ["shop_orders"]);
}

#[tokio::test]
async fn a_file_in_another_encoding_is_refused_with_its_line() {
    let world = World::on_sqlite().await;
    world.write("agents.toml", b"[limits]\n# \xcd\xcb\xbf\xee\n");
    let error = Topology::load(world.path("agents.toml")).unwrap_err();
    assert_has(error.to_string(), &["line 2 is not UTF-8 text"]);
}

#[tokio::test]
async fn a_file_may_fill_its_cap_but_not_pass_it() {
    let world = World::on_sqlite().await;
    world.write("full", "a".repeat(MIB));
    world.write("over", "a".repeat(MIB + 1));
    assert_eq!(read_text(&world.path("full"), 1).unwrap().len(), MIB);
    let error = read_text(&world.path("over"), 1).unwrap_err();
    assert_eq!(error.to_string(), "it is larger than 1 MiB");
}

#[cfg(unix)]
#[tokio::test]
async fn a_pipe_that_never_ends_is_refused_at_the_cap() {
    let world = World::on_sqlite().await;
    let made = world.command("mkfifo").arg("pipe").status().await.unwrap();
    assert!(made.success());
    let pipe = world.path("pipe");
    let writer = std::thread::spawn(move || {
        let mut pipe = std::fs::File::create(pipe).unwrap();
        std::io::copy(&mut std::io::repeat(b'a'), &mut pipe)
    });

    let error = read_text(&world.path("pipe"), 1).unwrap_err();
    assert!(matches!(error, ReadError::TooLarge { max_mib: 1 }));
    assert!(writer.join().unwrap().is_err());
}

#[test]
fn a_cell_that_starts_like_a_formula_is_guarded_unless_it_is_a_number() {
    for formula in ["=1+1", " @SUM(A1)", "+1", "-A1", "\tx", "\rx"] {
        assert_eq!(guard_cell(formula), format!("'{formula}"));
    }
    for harmless in ["-5", "-0.5", "a=b", "张三", ""] {
        assert_eq!(guard_cell(harmless), harmless);
    }
}
