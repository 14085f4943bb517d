//! Loading `agents.toml`.
//!
//! Most tests here break a valid topology in one way, and mark the line at fault with `# HERE`.

use agent_reach::Topology;

use crate::support::*;

const MODEL: &str = "[models.default]\nprovider = \"custom\"\n";

/// A valid topology with the worker `desk`. It ends in the table of its one tool, `track`.
fn valid() -> String {
    let source = [MODEL, &desk("track", "write", "")].concat();
    source.replace("$WORLD", "http://127.0.0.1")
}

/// The valid topology with more keys in the worker's table.
fn in_worker(keys: &str) -> String {
    valid().replace("[tools.track]", &format!("{keys} # HERE\n[tools.track]"))
}

/// The valid topology with more keys in the tool's table, or with more tables.
fn at_end(keys: &str) -> String {
    format!("{}{keys} # HERE\n", valid())
}

/// The valid topology with the end of one line replaced.
fn changed(from: &str, to: &str) -> String {
    valid().replace(from, &format!("{to} # HERE"))
}

/// Asserts that loading fails with an error that points at the marked line and says `said`.
#[track_caller]
fn assert_refused(source: String, said: &str) {
    let index = source.lines().position(|line| line.contains("# HERE"));
    let place = format!("agents.toml:{}:", index.unwrap() + 1);
    let error = Topology::parse(&source, "agents.toml").unwrap_err();
    assert_has(error.to_string(), &[&place, said]);
}

#[test]
fn a_key_or_value_that_cannot_be_read_is_refused() {
    assert_refused(at_end("name = = 1"), "agents.toml");
    assert_refused(in_worker("max_stepz = 3"), "did you mean `max_steps`?");
    assert_refused(in_worker("max_steps = 0"), "a whole number above 0");
    assert_refused(changed("\"write\"", "\"wrte\""), "did you mean `write`?");
    assert_refused(at_end("timeout = 15"), "\"15s\"");
    let unset = changed("\"custom\"", "\"${REACH_TEST_UNSET}\"");
    assert_refused(unset, "export REACH_TEST_UNSET");
}

#[test]
fn a_wrong_rule_or_template_is_refused() {
    for (keys, said) in [
        ("done_when = 'cals.size() > 0'", "did you mean `calls`?"),
        ("done_when = 'args.amount > 0'", "no variable `args` here"),
        ("done_when = 'calls.exists('", "not a valid CEL expression"),
        ("done_when = 'len(calls) > 0'", "CEL has no `len(…)`"),
        (
            "done_when = \"request.startswith('a')\"",
            "CEL has no `.startswith(…)`",
        ),
        (
            "done_when = \"calls.exists(c, c.tool == 'trak')\"",
            "did you mean `track`?",
        ),
        (
            "output.properties.kinds = {}\ndone_when = 'output.kind == 1'",
            "did you mean `kinds`?",
        ),
        ("reply = '{% if %}'", "not a valid template"),
        (
            "output = {}\nreply = '{{ request | currency }}'",
            "there is no filter `currency`",
        ),
    ] {
        assert_refused(in_worker(keys), said);
    }
    for (keys, said) in [
        (
            "approve_when = 'results.desk.sum > 1'",
            "give the worker an `output`",
        ),
        ("approve_when = 'args.amont > 1'", "did you mean `amount`?"),
        (
            "deny_when = [{ rule = '1 +' }]",
            "not a valid CEL expression",
        ),
        ("[define]\nloop_a = 'loop_a'", "`loop_a` is not defined yet"),
        ("[define]\nargs = '1'", "`args` is taken"),
        (
            "[notices]\nfailed = '{{ results.dsk }}'",
            "did you mean `desk`?",
        ),
    ] {
        assert_refused(at_end(keys), said);
    }
}

#[test]
fn a_slip_in_a_schema_is_refused() {
    for (schema, said) in [
        ("{ type = 'objekt' }", "not a valid JSON Schema"),
        (
            "{ properties = { n = { maximun = 1 } } }",
            "did you mean `maximum`?",
        ),
        (
            "{ properties = { amount = {} }, required = ['amout'] }",
            "did you mean `amount`?",
        ),
    ] {
        assert_refused(in_worker(&format!("output = {schema}")), said);
    }
}

#[test]
fn a_wrong_worker_is_refused() {
    for (keys, said) in [
        ("model = 'defualt'", "did you mean `default`?"),
        (
            "reply = '{{ calls }}'",
            "add `done_when`, `output` or `grounded_answer`",
        ),
        ("instructions_file = 'missing.md'", "keep one of the two"),
        ("memory = { scope = 'context.id' }", "write \"id\""),
        (
            "examples = [{ input = 'Hi', call = 'x' }]",
            "not one of this worker's tools",
        ),
    ] {
        assert_refused(in_worker(keys), said);
    }
    let tools = "tools = [\"track\"]";
    assert_refused(changed(tools, "tools = ['trak']"), "did you mean `track`?");
    let reader = format!("max_permission = 'read'\n{tools}");
    assert_refused(changed(tools, &reader), "may hold at most `read`");
}

#[test]
fn a_wrong_tool_is_refused() {
    for (keys, said) in [
        ("timeout = '0s'", "no call can end in no time"),
        ("grounded = ['order']", "did you mean `order_id`?"),
        ("examples = [{ order_id = 7 }]", "does not fit `parameters`"),
        ("alternatives = ['track']", "there is no other tool `track`"),
        ("command = ['true']", "a tool has one backend"),
        ("[tools.reach_x] # HERE\npermission = 'read'\n#", "reserved"),
        ("[tools.x]", "add `permission = \"read\"`"),
    ] {
        assert_refused(at_end(keys), said);
    }
    let never_held = changed("\"write\"", "\"write\"") + "approver = 'customer'";
    assert_refused(never_held, "nothing holds its calls");
}

#[test]
fn a_wrong_placeholder_in_a_url_is_refused() {
    let with_url = |url: &str| changed("\"http://127.0.0.1/track\"", &format!("'{url}'"));
    assert_refused(with_url("http://{order_id}/x"), "must not choose the host");
    assert_refused(
        with_url("http://127.0.0.1/{order}"),
        "did you mean `order_id`?",
    );
    let as_template = changed("\"POST\"", "\"POST\"").replace("/track", "/{{order_id}}");
    assert_refused(as_template, "with single braces");
}

#[test]
fn a_wrong_model_limit_or_service_is_refused() {
    let keyless = "provider = 'openai'\nmodel = 'm'\napi_key = ''";
    assert_refused(
        changed("provider = \"custom\"", keyless),
        "needs an API key",
    );
    for (table, said) in [
        ("[limits]\ndeadline = '0s'", "no run can end in no time"),
        ("[store]\nlease = '10ms'", "too short"),
        ("[mcp.files]", "either a program or a URL"),
        (
            "[[server.keys]]\nname = 'a'\nrole = 'client'\nkey = 'short'",
            "16 or more",
        ),
        (
            "[[schedules]]\nname = 'a'\ninput = 'Go'\ncron = '0 0 30 2 *'",
            "no such day",
        ),
    ] {
        assert_refused(at_end(table), said);
    }
}

#[test]
fn a_stage_that_cannot_start_or_reads_too_early_is_refused() {
    let stage = "[[coordinator.pipeline]]\nworker = 'desk'\n";
    let first = format!("{stage}name = 'one'\n");

    let unknown = format!("{first}after = ['two']");
    assert_refused(at_end(&unknown), "no other stage is named `two`");

    let circle = format!("{first}after = ['desk'] # HERE\n{stage}after = ['one']");
    assert_refused(at_end(&circle), "circle");

    let too_early = format!("{first}{stage}when = \"results.one == ''\"");
    assert_refused(at_end(&too_early), "add \"one\" to this stage's `after`");

    let no_list = format!("{first}task = '{{{{ item }}}}'");
    assert_refused(at_end(&no_list), "there is no `item` here");
}

#[test]
fn an_empty_file_of_instructions_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("desk.md"), "\u{feff}\r\n").unwrap();
    let source = format!("{MODEL}[workers.desk]\ninstructions_file = \"desk.md\"");
    let error = Topology::parse(&source, folder.path().join("agents.toml")).unwrap_err();
    assert_has(error.to_string(), &["desk.md is empty"]);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let path = in_repository("agents.toml");
    let workers = |source: &str| Topology::parse(source, &path).unwrap().workers();
    let source = std::fs::read_to_string(&path).unwrap();
    let from_windows = format!("\u{feff}{}", source.replace('\n', "\r\n"));
    assert_eq!(workers(&from_windows), workers(&source));
}

#[test]
fn the_published_schema_is_current() {
    let path = in_repository("agents.schema.json");
    let schema = format!("{:#}\n", Topology::json_schema());
    if std::env::var_os("REACH_UPDATE_SCHEMA").is_some() {
        std::fs::write(&path, &schema).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == schema,
        "run this test with REACH_UPDATE_SCHEMA=1"
    );
}

#[test]
fn a_stage_or_choices_that_could_not_work_are_refused() {
    let calling = "worker = 'desk'\ncall = 'track'";
    for (keys, said) in [
        ("worker = 'desk'\ncall = 'other'", "`other` is not one of"),
        (calling, "needs the argument `order_id`"),
        (
            &format!("{calling}\nargs = {{ order_id = 'request', amont = '1' }}"),
            "did you mean `amount`?",
        ),
        ("worker = 'desk'\nargs = { a = '1' }", "calls no tool"),
        ("worker = 'desk'\nsees = ['desk']", "does not come after"),
        ("hand_over = 'Why'\ntask = 'Do'", "this stage asks none"),
    ] {
        assert_refused(at_end(&format!("[[coordinator.pipeline]]\n{keys}")), said);
    }
    let misspelt = at_end("choices = { order = '[]' }");
    assert_refused(misspelt, "did you mean `order_id`?");
    let without_output = in_worker("choices = { order_id = '[]' }");
    assert_refused(without_output, "put `choices` on the tool");
}
