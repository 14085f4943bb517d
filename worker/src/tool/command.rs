//! Tools that run a program. There is no shell, and no argument can become an option.

use std::io;
use std::path::{Path, PathBuf};

use futures::future::BoxFuture;
use indexmap::IndexMap;
use reach_shared::topology::secret::Secret;
use reach_shared::topology::{Piece, pieces};
use reach_shared::{json, text};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};

use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::ToolBackend;
use super::process::Process;
use crate::tool::invocation::Invocation;

/// Linux takes no longer word.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;

pub(super) struct CommandTool {
    words: Vec<String>,
    env: IndexMap<String, Secret>,
    folder: PathBuf,
}

/// Reads to the end, so that the program is never held up, and keeps the start.
async fn start_of(mut pipe: impl AsyncRead + Unpin, bytes: usize) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    (&mut pipe)
        .take(bytes as u64)
        .read_to_end(&mut kept)
        .await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(kept)
}

impl CommandTool {
    pub(super) fn new(words: &[String], env: &IndexMap<String, Secret>, folder: &Path) -> Self {
        Self {
            words: words.into(),
            env: env.clone(),
            folder: folder.into(),
        }
    }

    /// An error is worded for the model.
    fn filled(&self, args: &Value) -> Result<Vec<String>, String> {
        let (mut words, mut options_ended) = (Vec::new(), false);
        // Leaving a word out would shift those after it into its place.
        let given = |name: &str| {
            Some(&args[name])
                .filter(|value| !value.is_null() && **value != json!([]))
                .ok_or_else(|| format!("`{name}` is required."))
        };
        for word in &self.words {
            let (pieces, mut text) = (pieces(word), String::new());
            for piece in &pieces {
                match piece {
                    Piece::Text(fixed) => text += fixed,
                    Piece::Argument(name) => text += &json::text(given(name)?),
                }
            }
            let name = pieces
                .iter()
                .find_map(|piece| piece.argument())
                .unwrap_or_default();
            let made = match (&pieces[..], &args[name]) {
                ([Piece::Argument(_)], Value::Array(items)) => {
                    items.iter().map(|item| json::text(item).into()).collect()
                }
                _ => vec![text],
            };
            // After a bare dash, a value would choose the option.
            let is_option_already = matches!(pieces.first(), Some(Piece::Text(fixed)) if fixed.starts_with('-') && !fixed.trim_start_matches('-').is_empty());
            for text in made {
                if !name.is_empty() && text.starts_with('-') && !is_option_already && !options_ended
                {
                    return Err(format!("`{name}` must not start with `-`."));
                } else if text.contains('\0') || text.len() > MAX_WORD_BYTES {
                    return Err(format!("`{name}` is too long, or holds a NUL character."));
                }
                words.push(text);
            }
            options_ended |= word == "--";
        }
        Ok(words)
    }

    async fn run(&self, args: &Value) -> Result<Attempt, Attempt> {
        let words = self
            .filled(args)
            .map_err(|cause| Attempt::failed(Fault::Rejected, cause))?;
        let env = self
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.expose().to_owned()));
        let (mut process, (mut stdin, stdout, stderr)) = Process::start(&words, env, &self.folder)
            .map_err(|cause| Attempt::failed(Fault::Broken, cause))?;
        let feed = async move {
            let _need_not_read_it = stdin.write_all(format!("{args}\n").as_bytes()).await;
            Ok(())
        };
        let ((), stdout, stderr, status) = tokio::try_join!(
            feed,
            start_of(stdout, MAX_RESULT_BYTES + 1),
            start_of(stderr, 1 << 16),
            process.wait()
        )
        .map_err(|error| Attempt::failed(Fault::Uncertain, error.to_string()))?;
        let (attempt, stderr) = (Attempt::of_bytes(&stdout), String::from_utf8_lossy(&stderr));
        Ok(match status.code() {
            Some(0) => attempt,
            Some(code) => {
                let value = json!({"exit_code": code, "stderr": text::head(stderr.trim(), 2000), "stdout": attempt.value});
                Attempt {
                    fault: Some(Fault::Rejected),
                    ..Attempt::answered(value)
                }
            }
            None => Attempt::failed(
                Fault::Uncertain,
                format!("the program was stopped by {status}"),
            ),
        })
    }
}

impl ToolBackend for CommandTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.filled(args).map(drop)
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(async {
            self.run(&invocation.args)
                .await
                .unwrap_or_else(|failed| failed)
        })
    }
}
