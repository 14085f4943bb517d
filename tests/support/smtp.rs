//! A mail server on loopback that records each message, and accepts or refuses it as a test says.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

/// A running mail server.
pub(crate) struct Smtp {
    /// The URL by which a topology reaches it.
    pub url: String,
    messages: Arc<Mutex<Vec<String>>>,
}

impl Smtp {
    /// Starts a server that answers the messages in turn with `verdicts`, such as `250 ok`. The
    /// last verdict repeats. An empty one hangs up, so that the sender cannot know the result.
    pub(crate) async fn start(verdicts: &'static [&'static str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let smtp = Self {
            url: format!("smtp://{}?tls=none", listener.local_addr().unwrap()),
            messages: Arc::default(),
        };
        let messages = smtp.messages.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                // A connection that breaks is the sender's failure, and the next is still served.
                let _ = serve(stream, verdicts, &messages).await;
            }
        });
        smtp
    }

    /// Every message that has arrived whole, with its headers, whatever its verdict was.
    pub(crate) fn messages(&self) -> Vec<String> {
        self.messages.lock().unwrap().clone()
    }
}

/// Serves one connection until either side hangs up. Every command is accepted.
async fn serve(
    stream: TcpStream,
    verdicts: &[&str],
    messages: &Mutex<Vec<String>>,
) -> std::io::Result<()> {
    let (reader, mut writer) = stream.into_split();
    let mut lines = BufReader::new(reader).lines();
    writer.write_all(b"220 ready\r\n").await?;

    while let Some(command) = lines.next_line().await? {
        if command != "DATA" {
            writer.write_all(b"250 ok\r\n").await?;
            continue;
        }
        writer.write_all(b"354 go on\r\n").await?;

        // A line that holds only a full stop ends the message.
        let mut message = String::new();
        loop {
            match lines.next_line().await? {
                None => return Ok(()),
                Some(line) if line == "." => break,
                Some(line) => message += &format!("{line}\n"),
            }
        }

        let turn = record(messages, message);
        let verdict = verdicts[turn.min(verdicts.len() - 1)];
        if verdict.is_empty() {
            return Ok(());
        }
        writer
            .write_all(format!("{verdict}\r\n").as_bytes())
            .await?;
    }
    Ok(())
}

/// Keeps a message, and returns how many came before it.
fn record(messages: &Mutex<Vec<String>>, message: String) -> usize {
    let mut messages = messages.lock().unwrap();
    messages.push(message);
    messages.len() - 1
}
