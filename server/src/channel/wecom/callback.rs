//! Checks and decrypts WeCom's callbacks.

use agent_reach::channel::{Channel, Settings};
use agent_reach::keys_match;
use aws_lc_rs::cipher::{AES_256, DecryptingKey, DecryptionContext, UnboundCipherKey};
use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use quick_xml::Reader;
use quick_xml::events::Event;
use serde::Deserialize;

use super::sync;
use crate::channel::lookup::{bad_signature, for_outsiders};
use crate::error::Result;

/// A plaintext begins with so many random bytes.
const RANDOM_BYTES: usize = 16;

/// The query of a callback.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(in crate::channel) struct Signed {
    msg_signature: String,
    timestamp: String,
    nonce: String,
    echostr: String,
}

/// Answers WeCom's trial of the callback's address.
pub(in crate::channel) fn verify(settings: &Settings, signed: &Signed) -> Result<String> {
    // A `+` that was not escaped in the query has been read as a space.
    open(settings, signed, &signed.echostr.replace(' ', "+")).ok_or_else(bad_signature)
}

/// Takes in one callback. To have it twice does no harm, so its age is not checked.
pub(in crate::channel) async fn callback(
    channel: &Channel,
    signed: &Signed,
    body: &[u8],
) -> Result<()> {
    let sealed = element(&String::from_utf8_lossy(body), "Encrypt").unwrap_or_default();
    let event = open(channel.settings(), signed, &sealed).ok_or_else(bad_signature)?;
    if element(&event, "Event").as_deref() == Some("kf_msg_or_event")
        && let Some(account) = element(&event, "OpenKfId")
    {
        let token = element(&event, "Token").unwrap_or_default();
        sync::note_news(channel, &account, &token)
            .await
            .map_err(for_outsiders)?;
    }
    Ok(())
}

/// The message in a ciphertext, if it is signed and is for this company.
fn open(settings: &Settings, signed: &Signed, sealed: &str) -> Option<String> {
    let mut signed_parts = [
        settings.token.expose(),
        &signed.timestamp,
        &signed.nonce,
        sealed,
    ];
    signed_parts.sort_unstable();
    let signature = digest(&SHA1_FOR_LEGACY_USE_ONLY, signed_parts.concat().as_bytes());
    if !keys_match(&hex::encode(signature.as_ref()), &signed.msg_signature) {
        return None;
    }

    let key = settings.cipher_key()?;
    let iv: [u8; 16] = *key.first_chunk()?;
    let cipher = DecryptingKey::cbc(UnboundCipherKey::new(&AES_256, &key).ok()?).ok()?;
    let mut bytes = BASE64_STANDARD.decode(sealed).ok()?;
    let padded = cipher
        .decrypt(&mut bytes, DecryptionContext::Iv128(iv.into()))
        .ok()?;
    // The padding fills 32 bytes, which is two blocks, so the library's own would refuse it.
    let unpadded = padded.len().checked_sub(usize::from(*padded.last()?))?;
    let (length, rest) = padded.get(RANDOM_BYTES..unpadded)?.split_first_chunk()?;
    let (message, receiver) = rest.split_at_checked(u32::from_be_bytes(*length) as usize)?;
    if receiver != settings.corp_id.as_bytes() {
        return None;
    }
    String::from_utf8(message.to_vec()).ok()
}

/// The text of the first element with this name.
fn element(xml: &str, name: &str) -> Option<String> {
    let mut reader = Reader::from_str(xml);
    let mut text = None;
    loop {
        match (reader.read_event().ok()?, &mut text) {
            (Event::Start(start), None) if start.name().as_ref() == name => {
                text = Some(String::new())
            }
            (Event::Text(plain), Some(text)) => text.push_str(plain.trim()),
            (Event::CData(data), Some(text)) => text.push_str(&data),
            (Event::End(_) | Event::Eof, Some(_)) | (Event::Eof, None) => return text,
            _ => {}
        }
    }
}
