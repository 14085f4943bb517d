//! The console, in a real browser. The cases are in `tests/peers/console/`.

use crate::support::*;

/// Runs a script of `tests/peers/`, and fails with its output unless it succeeds.
pub(crate) async fn passes(script: &str, args: &[&str]) {
    let world = World::on_sqlite().await;
    let mut node = world.command("node");
    node.arg(in_repository("tests/peers").join(script))
        .args(args)
        .env("REACH", REACH)
        .env_remove("REACH_CONSOLE_FROM_DISK")
        .env_remove("REACH_WIDGET_FROM_DISK");
    let report = finish(node.spawn().unwrap()).await;
    assert_eq!(report.code, Some(0), "{}{}", report.out, report.err);
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_a_support_team_works_in_the_console() {
    passes("console/all.mjs", &[]).await;
}

#[tokio::test]
#[ignore = "needs .ci/services"]
async fn with_services_the_consoles_libraries_are_those_of_the_pinned_packages() {
    passes("vendor.mjs", &["--check"]).await;
}
