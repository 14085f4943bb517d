//! A mail server on loopback that answers as a test says.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

pub(crate) struct Smtp {
    pub url: String,
    messages: Arc<Mutex<Vec<String>>>,
}

impl Smtp {
    /// `verdicts` answer the messages in turn, and the last repeats. An empty one hangs up.
    pub(crate) async fn start(verdicts: &'static [&'static str]) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let smtp = Self {
            url: format!("smtp://{}?tls=none", listener.local_addr().unwrap()),
            messages: Arc::default(),
        };
        let messages = smtp.messages.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let (read, mut write) = stream.into_split();
                let (mut lines, mut message, mut say) =
                    (BufReader::new(read).lines(), None::<String>, "220 ready");
                while !say.is_empty()
                    && write
                        .write_all(format!("{say}\r\n").as_bytes())
                        .await
                        .is_ok()
                {
                    say = loop {
                        match (
                            lines.next_line().await.ok().flatten().as_deref(),
                            &mut message,
                        ) {
                            (None, _) => break "",
                            (Some("."), Some(_)) => {
                                let mut messages = messages.lock().unwrap();
                                messages.extend(message.take());
                                break verdicts[(messages.len() - 1).min(verdicts.len() - 1)];
                            }
                            (Some(line), Some(message)) => *message += &format!("{line}\n"),
                            (Some("DATA"), None) => {
                                message = Some(String::new());
                                break "354 go on";
                            }
                            (Some(_), None) => break "250 ok",
                        }
                    };
                }
            }
        });
        smtp
    }

    pub(crate) fn messages(&self) -> Vec<String> {
        self.messages.lock().unwrap().clone()
    }
}
