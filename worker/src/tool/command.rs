//! The `command` backend, which runs a program.
//!
//! Arguments are put into the words of the command line. There is no shell, and no argument can
//! become an option or lead out of its folder. The program also gets all arguments as JSON on its
//! standard input, and its standard output is the result.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use reach_shared::topology::secret::Secret;
use reach_shared::topology::{Piece, Tool, pieces};
use reach_shared::{json, text};
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::ChildStdin;

use super::attempt::{Attempt, Fault, MAX_RESULT_BYTES};
use super::backend::ToolBackend;
use super::invocation::Invocation;
use super::path;
use super::process::Process;

/// Linux takes no longer word on a command line.
const MAX_WORD_BYTES: usize = (128 << 10) - 1;

/// How much of a program's standard error is kept while it runs.
const KEPT_STDERR_BYTES: usize = 64 << 10;

/// How much of a failed program's standard error the model is shown.
const SHOWN_STDERR_CHARS: usize = 2000;

/// The backend that runs one program.
pub(super) struct CommandTool {
    /// The program and its arguments, in which `{name}` stands for an argument of the call.
    words: Vec<String>,
    /// The arguments that the topology says are no paths.
    free_text: Vec<String>,
    /// The program's whole environment.
    env: IndexMap<String, Secret>,
    /// The folder that it runs in.
    folder: PathBuf,
}

impl CommandTool {
    pub(super) fn new(words: &[String], policy: &Tool, folder: &Path) -> Self {
        Self {
            words: words.into(),
            free_text: policy.free_text.clone(),
            env: policy.env.clone(),
            folder: folder.into(),
        }
    }

    /// Returns the command line with `args` filled in. The error is worded for the model.
    fn command_line(&self, args: &Value) -> Result<Vec<String>, String> {
        let mut line = Vec::new();
        let mut options_ended = false;
        for word in &self.words {
            let pieces = pieces(word);
            let argument = pieces.iter().find_map(|piece| piece.argument());
            let could_become_option = argument.is_some() && !options_ended && !is_option(&pieces);
            let name = argument.unwrap_or_default();
            for filled in self.fill(&pieces, args)? {
                if could_become_option && filled.starts_with('-') {
                    return Err(format!("`{name}` must not start with `-`."));
                }
                if filled.contains('\0') || filled.len() > MAX_WORD_BYTES {
                    return Err(format!("`{name}` is too long, or holds a NUL character."));
                }
                line.push(filled);
            }
            if word == "--" {
                options_ended = true;
            }
        }
        Ok(line)
    }

    /// Fills in one word. A word that is only `{name}` becomes one word for each item of a list.
    fn fill(&self, pieces: &[Piece<'_>], args: &Value) -> Result<Vec<String>, String> {
        if let [Piece::Argument(name)] = pieces
            && let Value::Array(items) = required(name, args)?
        {
            let word_of = |item| self.join(pieces, |_| Ok(item));
            return items.iter().map(word_of).collect();
        }
        Ok(vec![self.join(pieces, |name| required(name, args))?])
    }

    /// Makes one word of its pieces, unless a value would lead out of the folder where it stands.
    fn join<'a>(
        &self,
        pieces: &[Piece<'_>],
        value_of: impl Fn(&str) -> Result<&'a Value, String>,
    ) -> Result<String, String> {
        // The word is built from its end, because a value can make a root or a `..` together with
        // the text after it, as an empty one does in `{folder}/notes`.
        let mut word = String::new();
        let mut checked = None;
        // This is the word with a harmless name in place of each value that is checked.
        let mut harmless = String::new();
        for piece in pieces.iter().rev() {
            let text = match *piece {
                Piece::Text(text) => text.into(),
                Piece::Argument(name) => json::text(value_of(name)?),
            };
            word.insert_str(0, &text);
            match piece.argument() {
                Some(name) if !self.free_text.iter().any(|free| free == name) => {
                    if path::is_absolute(&word) || path::steps_up(&text) > 0 {
                        return Err(leaves_folder(name));
                    }
                    checked = Some(name);
                    harmless.insert(0, 'x');
                }
                _ => harmless.insert_str(0, &text),
            }
        }
        match checked {
            Some(name) if path::steps_up(&word) > path::steps_up(&harmless) => {
                Err(leaves_folder(name))
            }
            _ => Ok(word),
        }
    }

    async fn run(&self, args: &Value) -> Attempt {
        let line = match self.command_line(args) {
            Ok(line) => line,
            Err(cause) => return Attempt::failed(Fault::Rejected, cause),
        };
        let env = self.env.iter().map(|(name, value)| (name, value.expose()));
        let (mut process, pipes) = match Process::start(&line, env, &self.folder) {
            Ok(started) => started,
            Err(cause) => return Attempt::failed(Fault::Broken, cause),
        };
        // These run together, since a program blocks on a pipe that nobody serves.
        let finished = tokio::try_join!(
            write_arguments(pipes.stdin, args),
            // One byte more than the limit shows that the result is too large.
            read_start(pipes.stdout, MAX_RESULT_BYTES + 1),
            read_start(pipes.stderr, KEPT_STDERR_BYTES),
            process.wait()
        );
        match finished {
            Ok(((), stdout, stderr, status)) => outcome(status, &stdout, &stderr),
            Err(error) => Attempt::failed(Fault::Uncertain, error.to_string()),
        }
    }
}

impl ToolBackend for CommandTool {
    fn vet(&self, args: &Value) -> Result<(), String> {
        self.command_line(args)?;
        Ok(())
    }

    fn call<'a>(&'a self, invocation: &'a Invocation) -> BoxFuture<'a, Attempt> {
        Box::pin(self.run(&invocation.marked_args))
    }
}

/// Says whether the topology has made a word one particular option, as in `--since={day}`.
///
/// After bare dashes, as in `-{flag}`, the argument would choose the option.
fn is_option(pieces: &[Piece<'_>]) -> bool {
    match pieces.first() {
        Some(Piece::Text(text)) => text.starts_with('-') && text.chars().any(|c| c != '-'),
        _ => false,
    }
}

fn leaves_folder(name: &str) -> String {
    format!("`{name}` must not be an absolute path, or have `..` as a part.")
}

/// Returns an argument that must be there: leaving its word out would shift those after it.
fn required<'a>(name: &str, args: &'a Value) -> Result<&'a Value, String> {
    let value = &args[name];
    if value.is_null() || value.as_array().is_some_and(Vec::is_empty) {
        return Err(format!("`{name}` is required."));
    }
    Ok(value)
}

/// Writes the arguments as one line of JSON, and closes the program's input.
async fn write_arguments(mut stdin: ChildStdin, args: &Value) -> io::Result<()> {
    // A program need not read its input, so a pipe that it has closed is no failure.
    let _ = stdin.write_all((json::write(args) + "\n").as_bytes()).await;
    Ok(())
}

/// Returns the first `bytes` of a pipe. It reads to the end, so that the program is never held up.
async fn read_start(mut pipe: impl AsyncRead + Unpin, bytes: usize) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    let mut start = (&mut pipe).take(bytes as u64);
    start.read_to_end(&mut kept).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await?;
    Ok(kept)
}

/// Says what a program's end means. One that exits with an error may have done part of its work.
fn outcome(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Attempt {
    match status.code() {
        Some(0) => Attempt::of_bytes(stdout),
        Some(code) => {
            let stderr = String::from_utf8_lossy(stderr);
            let report = json!({
                "exit_code": code,
                "stderr": text::head(stderr.trim(), SHOWN_STDERR_CHARS),
                "stdout": Attempt::of_bytes(stdout).value,
            });
            Attempt::answered(report).with_fault(Fault::Erred)
        }
        None => {
            let cause = format!("the program was stopped by {status}");
            Attempt::failed(Fault::Uncertain, cause)
        }
    }
}
