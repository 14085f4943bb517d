//! Calls WeCom's API with an access token that is kept fresh, and sends answers through it.
//!
//! WeCom takes five messages within 48 hours of the customer's last. So a text is cut only where it
//! must be, and a question shares a message with its buttons where it fits.

use agent_reach::channel::{Failure, Outgoing, Pending, Service, Settings};
use reqwest::Url;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::channel::client::{self, Client, Reply, Result};
use crate::channel::text;

const MAX_TEXT_BYTES: usize = 2048;
const MAX_MENU_HEAD_BYTES: usize = 1024;

/// The access token has expired, or has been replaced.
const STALE_TOKEN: [i64; 4] = [40014, 42001, 42007, 42009];
/// WeCom is busy, or has been called too often.
const BUSY: [i64; 3] = [-1, 45009, 45033];
/// A message with this `msgid` has been sent already.
const REPEATED: i64 = 95033;

/// WeCom's API, as the application.
pub(in crate::channel) struct Wecom<'a> {
    settings: &'a Settings,
    client: Client,
    access_token: Mutex<Option<String>>,
}

impl<'a> Wecom<'a> {
    pub(in crate::channel) fn new(settings: &'a Settings) -> Self {
        Self {
            settings,
            client: Client::new(),
            access_token: Mutex::default(),
        }
    }

    fn url(&self, path: &str, query: &[(&str, &str)]) -> Result<Url> {
        let url = format!("{}/cgi-bin/{path}", self.settings.api());
        Url::parse_with_params(&url, query).map_err(|error| Failure::lasting(error.to_string()))
    }

    /// The access token. A new one is fetched if there is none, or if it is the `stale` one.
    async fn token(&self, stale: Option<&str>) -> Result<String> {
        let mut known = self.access_token.lock().await;
        if let Some(token) = &*known
            && Some(token.as_str()) != stale
        {
            return Ok(token.clone());
        }
        let credentials = [
            ("corpid", self.settings.corp_id.as_str()),
            ("corpsecret", self.settings.secret.expose()),
        ];
        let request = self.client.get(self.url("gettoken", &credentials)?)?;
        let said = checked(client::send(request).await?.successful()?.json())?;
        let token = said["access_token"].as_str().unwrap_or("");
        Ok(known.insert(token.to_owned()).clone())
    }

    /// Makes a request, and makes it again with a new token if WeCom asks for one.
    async fn request(
        &self,
        path: &str,
        query: &[(&str, &str)],
        body: Option<&Value>,
    ) -> Result<Reply> {
        let mut stale = None;
        loop {
            let token = self.token(stale.as_deref()).await?;
            let url = self.url(path, &[&[("access_token", token.as_str())], query].concat())?;
            let request = match body {
                Some(body) => self.client.post(url, body)?,
                None => self.client.get(url)?,
            };
            let reply = client::send(request).await?.successful()?;
            if stale.is_some() || !STALE_TOKEN.contains(&code(&reply.json())) {
                return Ok(reply);
            }
            stale = Some(token);
        }
    }

    pub(super) async fn call(&self, path: &str, body: &Value) -> Result<Value> {
        checked(self.request(path, &[], Some(body)).await?.json())
    }

    /// The list needs both the secret and the right to manage the accounts.
    pub(in crate::channel) async fn probe(&self) -> Result<String> {
        let said = self
            .call("kf/account/list", &json!({"offset": 0, "limit": 100}))
            .await?;
        let accounts = said["account_list"].as_array().map_or(0, Vec::len);
        Ok(format!("has {accounts} customer service account(s)"))
    }
}

fn code(said: &Value) -> i64 {
    said["errcode"].as_i64().unwrap_or(0)
}

/// WeCom answers 200 to everything, and says in the body what went wrong.
fn checked(said: Value) -> Result<Value> {
    if !said.is_object() {
        return Err(Failure::passing("the reply is not WeCom's", None));
    }
    let code = code(&said);
    let meaning = match code {
        0 => return Ok(said),
        40001 | 40013 => "check `corp_id` and `secret`; ",
        60020 => "add this server's address to the application's trusted IPs; ",
        95001 => "the customer has had 5 messages, and must write before they can get another; ",
        95002 => "the customer has not written for 48 hours; ",
        95018 => "the session has ended, or one of WeCom's own agents has it; ",
        _ => "",
    };
    let cause = format!(
        "WeCom error {code}: {meaning}{}",
        said["errmsg"].as_str().unwrap_or("")
    );
    if BUSY.contains(&code) || STALE_TOKEN.contains(&code) {
        Err(Failure::passing(cause, None))
    } else {
        Err(Failure::lasting(cause))
    }
}

/// The number of the chat's message that one of our `msgid`s is a part of.
pub(super) fn message_of(msgid: &str) -> Option<i64> {
    i64::from_str_radix(msgid.strip_prefix("r_")?.split('_').next()?, 16).ok()
}

impl Service for Wecom<'_> {
    fn parts(&self, outgoing: &Outgoing) -> Vec<Value> {
        let whole = text::with_links(&outgoing.message);
        let mut pieces = text::pieces(&whole, MAX_TEXT_BYTES, char::len_utf8);
        let mut menu = Vec::new();
        for button in text::buttons(&outgoing.message) {
            menu.push(
                json!({"type": "click", "click": {"id": button.value, "content": button.label}}),
            );
        }
        let mut head = None;
        if !menu.is_empty() {
            head = pieces.pop_if(|last| last.len() <= MAX_MENU_HEAD_BYTES);
        }
        let mut parts = Vec::new();
        for piece in pieces {
            parts.push(json!({"msgtype": "text", "text": {"content": piece}}));
        }
        if !menu.is_empty() {
            let menu = json!({"head_content": head.unwrap_or(""), "list": menu});
            parts.push(json!({"msgtype": "msgmenu", "msgmenu": menu}));
        }
        for (index, part) in parts.iter_mut().enumerate() {
            part["touser"] = outgoing.address["user"].clone();
            part["open_kfid"] = outgoing.address["account"].clone();
            // WeCom drops a repeat by this, and names it if the message fails later.
            let msgid = format!(
                "r_{:x}_{:x}_{index}",
                outgoing.message.seq, outgoing.delivery
            );
            part["msgid"] = msgid.into();
        }
        parts
    }

    fn send<'a>(&'a self, part: &'a Value) -> Pending<'a, ()> {
        Box::pin(async move {
            let said = self.request("kf/send_msg", &[], Some(part)).await?.json();
            if code(&said) != REPEATED {
                checked(said)?;
            }
            Ok(())
        })
    }

    fn fetch<'a>(&'a self, photo: &'a str) -> Pending<'a, Vec<u8>> {
        Box::pin(async move {
            let reply = self
                .request("media/get", &[("media_id", photo)], None)
                .await?;
            // An error comes as JSON in place of the file.
            let said = reply.json();
            if said.is_object() {
                checked(said)?;
            }
            Ok(reply.body)
        })
    }
}
