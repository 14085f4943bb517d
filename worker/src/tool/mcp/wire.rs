//! Keeps values whole between the runtime and a server.
//!
//! rmcp reads and writes messages with serde_json, which rounds a long number, and drops a message
//! that has half a surrogate pair. So each message is amended as text, on the server's side of it.

use reach_shared::{json, long_number};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader, DuplexStream,
};
use tokio::process::{ChildStdin, ChildStdout};

/// The largest message, which is also rmcp's own limit.
pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;

const PIPE_BYTES: usize = 64 << 10;

#[derive(Deserialize)]
struct Response<'a> {
    #[serde(borrow)]
    result: ToolResult<'a>,
}

#[derive(Deserialize)]
struct ToolResult<'a> {
    #[serde(borrow, rename = "structuredContent")]
    structured: &'a RawValue,
}

/// Makes a server's message safe to read. Only a result's numbers are quoted, because elsewhere,
/// as in a schema's `maximum`, a number must stay one.
pub(super) fn incoming(message: String) -> String {
    let message = json::mend_surrogates(message);
    let Ok(response) = serde_json::from_str::<Response<'_>>(&message) else {
        return message;
    };
    let structured = response.result.structured.get();
    let quoted = long_number::quote_all(structured);
    if quoted.len() == structured.len() {
        return message;
    }
    let start = structured.as_ptr().addr() - message.as_ptr().addr();
    let end = start + structured.len();
    [&message[..start], &quoted, &message[end..]].concat()
}

/// Returns the streams that rmcp reads and writes in place of a program's own.
pub(super) fn streams(stdout: ChildStdout, stdin: ChildStdin) -> (DuplexStream, DuplexStream) {
    let (reader, from_server) = tokio::io::duplex(PIPE_BYTES);
    let (writer, to_server) = tokio::io::duplex(PIPE_BYTES);
    tokio::spawn(relay(stdout, from_server, incoming));
    tokio::spawn(relay(to_server, stdin, long_number::unquote_marked));
    (reader, writer)
}

/// Copies line by line until either side closes, and then closes the other by dropping it.
async fn relay(
    from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    amend: fn(String) -> String,
) -> std::io::Result<()> {
    let mut from = BufReader::new(from);
    loop {
        // A longer line is passed on in pieces, for rmcp to refuse.
        let mut line = Vec::new();
        let mut bounded = (&mut from).take(MAX_MESSAGE_BYTES as u64);
        if bounded.read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let line = match String::from_utf8(line) {
            Ok(text) => amend(text).into_bytes(),
            Err(not_text) => not_text.into_bytes(),
        };
        to.write_all(&line).await?;
        to.flush().await?;
    }
}
