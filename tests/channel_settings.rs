//! Tests of what `reach check` says of a channel's table.

use agent_reach::Topology;

use crate::support::*;

#[test]
fn a_channel_that_cannot_work_is_refused_with_its_fix() {
    let web = "kind = 'web'\nanonymous = true\n";
    let wecom = "kind = 'wecom'\ncorp_id = 'ww1'\nsecret = 's'\ntoken = 't'\n";
    for (table, said) in [
        ("kind = 'web'".to_owned(), "nobody can write"),
        (format!("{web}secret = 'short'"), "32 or more"),
        (
            format!("{web}secret = '${{NO_SUCH_SECRET:-a-default-that-anybody-could-read}}'"),
            "has no default",
        ),
        (
            format!("{web}origins = ['https://Shop.example/']"),
            "write \"https://shop.example\"",
        ),
        (format!("{web}origins = ['*']"), "list each site"),
        (format!("{web}colour = 'red'"), "not a colour"),
        (format!("{web}title = {{ 'zh-CN' = '客服' }}"), "tag alone"),
        (format!("{web}token = 't'"), "has no use for `token`"),
        (
            format!("{web}context = {{ customer_id = 'claims.sub' }}"),
            "no variable `claims`",
        ),
        (
            "kind = 'chatwoot'\nurl = 'https://c.example'\ntoken = 't'".to_owned(),
            "needs `secret`",
        ),
        (
            "kind = 'telegram'\ntoken = 't'\nwebhook = 'https://r.example'".to_owned(),
            "needs a `secret`",
        ),
        (format!("{wecom}aes_key = 'abc'"), "43 letters"),
    ] {
        let source = format!(
            "[models.default]\nprovider = 'custom'\n[workers.desk]\n[channels.one]\n{table}"
        );
        let error = Topology::parse(&source, "agents.toml").unwrap_err();
        assert_has(error.to_string(), &[said]);
    }
}
