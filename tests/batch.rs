//! `reach run --batch`: the order of its outcomes, the files that it takes, and how it stops.

use serde_json::{Value, json};

use crate::support::*;

/// A world whose answers say what the run was given.
async fn echoing() -> World {
    let world = World::new().await;
    world.topology(&worker(
        "desk",
        &[],
        "output = {}\nreply = \"{{ request }}|{{ context.customer_id or '' }}\"",
    ));
    world.serve_scripts([("desk", vec![say("{}")])]);
    world
}

/// Runs a file as a batch that must succeed, and returns the answers as they were printed.
async fn answers(world: &World, name: &str, content: impl AsRef<[u8]>) -> Vec<Value> {
    world.write(name, content);
    let batch = world
        .reach(&[
            "run",
            "--batch",
            name,
            "--anew",
            "--concurrency=8",
            "--json",
        ])
        .await;
    assert_eq!(batch.code, Some(0), "{}", batch.err);
    batch
        .lines()
        .iter()
        .map(|outcome| outcome["answer"].clone())
        .collect()
}

#[tokio::test]
async fn outcomes_keep_the_files_order_though_the_first_ends_last() {
    let world = echoing().await;
    let server = world.server.clone();
    world.server.on("v1", move |sent| {
        let server = server.clone();
        async move {
            // The first request is answered only once all the others have arrived.
            if sent.body.to_string().contains("Customer: 0") {
                server.until_sent("v1", 30).await;
            }
            reply(200, completion(&say("{}")))
        }
    });
    let lines: String = (0..30)
        .map(|n| format!("{}\n", json!({"input": n.to_string()})))
        .collect();
    let in_order: Vec<String> = (0..30).map(|n| format!("{n}|")).collect();
    assert_eq!(answers(&world, "in.jsonl", lines).await, in_order);
}

#[tokio::test]
async fn a_file_as_people_save_it_reads_like_a_clean_one() {
    let world = echoing().await;
    let utf16: Vec<u8> = "\u{feff}input\tcustomer_id\r\n退款, 谢谢\tc-1\r\nHi\t\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let clean = "input,customer_id\n\"退款, 谢谢\",c-1\nHi,\n";
    let from_excel = "\u{feff}Requests; March\r\n\r\nCustomer ID; Input ;\r\n\
                      c-1;退款, 谢谢;\r\n;;\r\n;Hi;\r\n";
    let from_notepad = "\u{feff}{\"input\": \"退款, 谢谢\", \
                        \"context\": {\"customer_id\": \"c-1\"}}\r\n\r\n{\"input\": \"Hi\"}";
    for (name, content) in [
        ("a.csv", clean.as_bytes()),
        ("b.CSV", from_excel.as_bytes()),
        ("c.txt", &utf16),
        ("d.jsonl", from_notepad.as_bytes()),
    ] {
        assert_eq!(
            answers(&world, name, content).await,
            ["退款, 谢谢|c-1", "Hi|"],
            "{name}"
        );
    }
}

#[tokio::test]
async fn a_column_that_is_marked_as_context_is_never_a_field_of_the_row() {
    let world = echoing().await;
    let reply = "output = {}\nreply = \"{{ context.worker }}|{{ context.depth }}\"";
    world.topology(&worker("desk", &[], reply));
    let rows = "input,context.Worker,context.depth\nHi,Lin,5\n";
    assert_eq!(answers(&world, "a.csv", rows).await, ["Lin|5"]);
}

#[tokio::test]
async fn a_broken_file_names_its_line_before_anything_runs() {
    let world = echoing().await;
    for (name, content, said) in [
        (
            "a.jsonl",
            &b"{\"input\": \"Hi\"}\n\n{\"input\": "[..],
            "line 3: each line must be",
        ),
        (
            "b.jsonl",
            b"{\"input\": \"Hi\"}\n{\"input\": \"Hi\", \"contxt\": {}}",
            "line 2: unknown field `contxt`",
        ),
        (
            "c.jsonl",
            b"{\"input\": \"Hi\"}\n{\"input\": \" \"}",
            "line 2: the request is empty",
        ),
        (
            "d.csv",
            b"message\nHi",
            "line 1: there is no header with a column named `input`",
        ),
        (
            "e.csv",
            b"input\nHi\n\nHello, you",
            "line 4: this row has more cells",
        ),
        (
            "j.csv",
            b"input,customer_id,\nHi, please,c-1",
            "line 2: this row has more cells",
        ),
        ("f.csv", b"input\nHi\n\"Hello\nAgain\n", "line 3: a quote"),
        (
            "h.csv",
            b"input,customer_id\nHi,c-1\nTotal: 1",
            "line 3: this row has no separator",
        ),
        (
            "i.csv",
            b"input,untrustd\nHi,true",
            "line 1: there is a column `untrustd`",
        ),
        (
            "g.csv",
            b"input\nHi\n\xcd\xcb\xbf\xee",
            "line 3: this is not UTF-8",
        ),
    ] {
        world.write(name, content);
        let refused = world.reach(&["run", "--batch", name]).await;
        assert_eq!(refused.code, Some(2));
        assert_has(refused.err, &[&format!("{name}, {said}")]);
    }
    assert!(world.server.sent("v1").is_empty());
}

#[tokio::test]
async fn a_batch_that_stops_names_the_lines_that_are_left() {
    let world = echoing().await;
    let lines: String = (1..=5)
        .map(|id| format!("{}\n", json!({"input": "Hi", "id": id})))
        .collect();
    world.write("in.jsonl", lines);
    let mut child = world.spawn(&["run", "--batch", "in.jsonl", "--concurrency", "1", "--json"]);
    drop(child.stdout.take());
    let stopped = finish(child).await;
    assert_has(
        stopped.err,
        &[
            "its output was closed",
            "run the file again without --anew: 1 to 5",
        ],
    );
    assert_eq!(stopped.code, Some(1));
    assert_eq!(world.server.sent("v1").len(), 1);

    let whole = world.reach(&["run", "--batch", "in.jsonl", "--json"]).await;
    assert_eq!(whole.lines()[4]["id"], 5);
    assert_eq!(world.server.sent("v1").len(), 5);
}

#[tokio::test]
async fn a_killed_batch_is_finished_by_running_it_again_and_pays_each_row_once() {
    let world = World::on_sqlite().await;
    world.topology(&desk("refund", "write", ""));
    // The model never answers the first step of the second row.
    world.server.on("v1", async |sent| {
        if sent.turn == 2 {
            std::future::pending::<()>().await;
        }
        let has_result = sent.text.contains(r#""role":"tool""#);
        let next = if has_result {
            say("Done.")
        } else {
            call("refund", "A-1")
        };
        reply(200, completion(&next))
    });
    let paid = || world.server.sent("refund").len();
    world.write(
        "in.csv",
        "input,customer_id\nRefund,c-1\nRefund,c-1\nRefund,c-2\n",
    );
    let batch = ["run", "--batch", "in.csv", "--concurrency=1", "--json"];
    let mut child = world.spawn(&batch);
    world.server.until_sent("v1", 3).await;
    child.kill().await.unwrap();
    assert_eq!(paid(), 1);

    let finished = world.reach(&batch).await;
    assert_eq!(finished.code, Some(0), "{}", finished.err);
    assert_has(&finished.err, &["sent before", ": 2 to 3"]);
    assert_eq!(finished.lines()[1]["sent_before"], true);
    assert_eq!(finished.lines()[2].get("sent_before"), None);
    assert_eq!(paid(), 3);

    let edited = "customer_id;input\nc-3;Refund\nc-2;Refund\nc-1;Refund\nc-1;Refund\n";
    world.write("edited.csv", edited);
    let again = world.reach(&["run", "--batch", "edited.csv"]).await;
    assert_has(again.err, &[": 3 to 5"]);
    assert_eq!(paid(), 4);

    let anew = world.reach(&["run", "--batch", "in.csv", "--anew"]).await;
    assert_lacks(anew.err, &["sent before"]);
    assert_eq!(paid(), 7);
    let after_anew = world.reach(&batch).await;
    assert_has(anew.out, &[after_anew.lines()[0]["run"].as_str().unwrap()]);
    assert_eq!(paid(), 7);
}

#[tokio::test]
async fn a_stray_quote_merges_no_rows() {
    let world = echoing().await;
    for content in [
        "input,customer_id\n\"Broken TV,c-1\nRefund A-2,c-2\nMy 32\" screen,c-3\n",
        "input,customer_id\n\"Broken TV,c-1\nRefund A-2,c-2\nMy screen is 32\",c-3\n",
        "input,customer_id\n\"Broken TV,c-1\n\"Refund, please\",c-2\n",
        "input, customer_id\n\"Broken TV, ann\nIt says \"\"no\"\" at 32\", bob\n",
        "customer_id;input\nc-1;\"Broken TV\nc-2;My screen is 32\"",
        "input\n\"Broken TV\nMy 32\" screen\n",
    ] {
        world.write("in.csv", content);
        let refused = world.reach(&["run", "--batch", "in.csv"]).await;
        assert_eq!(refused.code, Some(2), "{content}");
        assert_has(refused.err, &["in.csv, line 2: a quote"]);
    }
    assert!(world.server.sent("v1").is_empty());
}

#[tokio::test]
async fn a_cell_in_quotes_may_have_several_lines() {
    let world = echoing().await;
    for message in [
        "Hello,\nmy TV is broken",
        "Hello, team\n\nMy 32\" screen broke.\nThanks, Bob",
        "These broke:\nA-1,5\nA-2,7\nPlease refund them",
        "Refund\nA-1",
    ] {
        let cell = format!("\"{}\"", message.replace('"', "\"\""));
        for content in [
            format!("input,customer_id\n{cell},bob\nA 32\" screen,c-2\n"),
            format!("id,customer_id,input,a,b\n1,bob,{cell},3,x\n2,c-2,A 32\" screen,,\n"),
        ] {
            let expected = [format!("{message}|bob"), "A 32\" screen|c-2".into()];
            assert_eq!(answers(&world, "in.csv", content).await, expected);
        }
    }
}
