//! Loading `agents.toml`.

use agent_reach::Topology;

use crate::support::*;

const MODEL: &str = "[models.default]\nprovider = \"custom\"\n";

#[test]
fn an_error_points_at_its_line_and_names_the_fix() {
    let base = [MODEL, &desk("track", "write", "")]
        .concat()
        .replace("$WORLD", "http://127.0.0.1");
    let in_worker =
        |keys: &str| base.replace("[tools.track]", &format!("{keys} # HERE\n[tools.track]"));
    let at_end = |keys: &str| format!("{base}{keys} # HERE\n");
    let changed = |from: &str, to: &str| base.replace(from, &format!("{to} # HERE"));
    let stages = "[[coordinator.pipeline]]\nworker = \"desk\"\nname = \"one\"\n";
    for (source, said) in [
        (in_worker("max_stepz = 3"), "did you mean `max_steps`?"),
        (in_worker("max_steps = 0"), "a whole number above 0"),
        (in_worker("model = \"defualt\""), "did you mean `default`?"),
        (
            in_worker("done_when = \"cals.size() > 0\""),
            "did you mean `calls`?",
        ),
        (
            in_worker("done_when = \"args.amount > 0\""),
            "no variable `args` here",
        ),
        (
            in_worker("done_when = \"calls.exists(\""),
            "not a valid CEL expression",
        ),
        (
            in_worker("reply = \"{{ calls }}\""),
            "add `done_when` or `output`",
        ),
        (in_worker("reply = \"{% if %}\""), "not a valid template"),
        (
            in_worker("output = { type = \"objekt\" }"),
            "not a valid JSON Schema",
        ),
        (
            in_worker("instructions_file = \"missing.md\""),
            "keep one of the two",
        ),
        (
            changed("[\"track\"]", "[\"trak\"]"),
            "did you mean `track`?",
        ),
        (
            changed(
                "tools = [\"track\"]",
                "max_permission = \"read\"\ntools = [\"track\"]",
            ),
            "may hold at most `read`",
        ),
        (changed("\"write\"", "\"wrte\""), "did you mean `write`?"),
        (
            changed("\"http://127.0.0.1/track\"", "\"http://{order_id}/x\""),
            "must not choose the host",
        ),
        (
            changed("\"http://127.0.0.1/track\"", "\"http://127.0.0.1/{order}\""),
            "did you mean `order_id`?",
        ),
        (
            changed("\"custom\"", "\"${REACH_TEST_UNSET}\""),
            "export REACH_TEST_UNSET",
        ),
        (
            changed(
                "provider = \"custom\"",
                "provider = \"openai\"\nmodel = \"m\"\napi_key = \"\"",
            ),
            "needs an API key",
        ),
        (
            in_worker("done_when = \"calls.exists(c, c.tool == 'trak')\""),
            "did you mean `track`?",
        ),
        (
            in_worker("done_when = \"len(calls) > 0\""),
            "CEL has no `len(…)`",
        ),
        (
            in_worker("done_when = \"request.startswith('a')\""),
            "CEL has no `.startswith(…)`",
        ),
        (
            in_worker("output.properties.kinds = {}\ndone_when = \"output.kind == 1\""),
            "did you mean `kinds`?",
        ),
        (
            in_worker("output = {}\nreply = \"{{ request | money }}\""),
            "there is no filter `money`",
        ),
        (
            in_worker("output = { properties = { n = { maximun = 1 } } }"),
            "did you mean `maximum`?",
        ),
        (
            in_worker("output = { properties = { amount = {} }, required = [\"amout\"] }"),
            "did you mean `amount`?",
        ),
        (
            in_worker("memory = { scope = \"context.id\" }"),
            "write \"id\"",
        ),
        (
            at_end("approve_when = \"results.desk.sum > 1\""),
            "give the worker an `output`",
        ),
        (
            changed("\"write\"", "\"write\"") + "approver = \"customer\"",
            "nothing holds its calls",
        ),
        (
            changed("\"POST\"", "\"POST\"").replace("/track", "/{{order_id}}"),
            "with single braces",
        ),
        (at_end("timeout = \"0s\""), "no call can end in no time"),
        (
            at_end("[limits]\ndeadline = \"0s\""),
            "no run can end in no time",
        ),
        (at_end("timeout = 15"), "\"15s\""),
        (at_end("grounded = [\"order\"]"), "did you mean `order_id`?"),
        (
            at_end("approve_when = \"args.amont > 1\""),
            "did you mean `amount`?",
        ),
        (
            at_end("deny_when = [{ rule = \"1 +\" }]"),
            "not a valid CEL expression",
        ),
        (
            at_end("examples = [{ order_id = 7 }]"),
            "does not fit `parameters`",
        ),
        (
            at_end("[tools.reach_x] # HERE\npermission = \"read\"\n#"),
            "reserved",
        ),
        (at_end("[tools.x]"), "add `permission = \"read\"`"),
        (at_end("name = = 1"), "agents.toml"),
        (
            at_end(&format!("{stages}after = [\"two\"]")),
            "no other stage is named `two`",
        ),
        (
            at_end(&format!(
                "{stages}after = [\"desk\"] # HERE\n[[coordinator.pipeline]]\nworker = \"desk\"\nafter = [\"one\"]"
            )),
            "circle",
        ),
        (
            at_end(&format!(
                "{stages}[[coordinator.pipeline]]\nworker = \"desk\"\nwhen = \"results.one == ''\""
            )),
            "add \"one\" to this stage's `after`",
        ),
    ] {
        let line = source
            .lines()
            .position(|line| line.contains("# HERE"))
            .unwrap()
            + 1;
        assert_has(
            Topology::parse(&source, "agents.toml")
                .unwrap_err()
                .to_string(),
            &[&format!("agents.toml:{line}:"), said],
        );
    }
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let source = std::fs::read_to_string(in_repository("agents.toml")).unwrap();
    let workers = |source: &str| {
        Topology::parse(source, in_repository("agents.toml"))
            .unwrap()
            .workers()
    };
    assert_eq!(
        workers(&format!("\u{feff}{}", source.replace('\n', "\r\n"))),
        workers(&source)
    );
}

#[test]
fn the_published_schema_is_current() {
    let (path, schema) = (
        in_repository("agents.schema.json"),
        format!("{:#}\n", Topology::json_schema()),
    );
    if std::env::var_os("REACH_UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &schema).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == schema,
        "run this test with REACH_UPDATE_SCHEMA=1"
    );
}

#[test]
fn an_empty_file_of_instructions_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("desk.md"), "\u{feff}\r\n").unwrap();
    let source = format!("{MODEL}[workers.desk]\ninstructions_file = \"desk.md\"");
    assert_has(
        Topology::parse(&source, folder.path().join("agents.toml"))
            .unwrap_err()
            .to_string(),
        &["desk.md is empty"],
    );
}
