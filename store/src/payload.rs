//! Converts between an event's payload and the two columns that hold it.
//!
//! serde writes a payload as `{"type":content}`. The journal keeps the type and the content apart,
//! so that `forget` can erase the content and leave the type.

use std::io::{self, Write};

use reach_shared::journal::event::Payload;
use serde::Serialize;
use serde_json::ser::{CompactFormatter, Formatter, Serializer};

use crate::error::{Result, StoreError};

/// Most contents fit into this many bytes without their buffer having to grow.
const USUAL_BYTES: usize = 128;

/// A payload as it is stored.
pub(crate) struct Columns {
    /// Its type, such as `call_finished`.
    pub kind: String,
    /// Its content, as JSON.
    pub content: String,
}

/// Takes a payload apart. Every event of every run passes here, so it is serialised only once.
pub(crate) fn split(payload: &Payload) -> Result<Columns> {
    let mut kind = String::new();
    let mut content = Vec::with_capacity(USUAL_BYTES);
    let formatter = Untagged {
        kind: &mut kind,
        depth: 0,
        in_content: false,
    };
    payload.serialize(&mut Serializer::with_formatter(&mut content, formatter))?;
    let content =
        String::from_utf8(content).map_err(|error| StoreError::Failed(error.to_string()))?;
    Ok(Columns { kind, content })
}

/// Puts a payload together again.
pub(crate) fn join(kind: &str, content: &str) -> Result<Payload> {
    Ok(serde_json::from_str(&format!(r#"{{"{kind}":{content}}}"#))?)
}

/// Writes only the content of `{"type":content}`, as compact JSON, and puts the type into `kind`.
struct Untagged<'a> {
    kind: &'a mut String,
    /// How many objects are open. The outermost is the one that is left out.
    depth: usize,
    /// Whether the content has begun and not yet ended.
    in_content: bool,
}

impl Untagged<'_> {
    fn write_if_content<W: ?Sized + Write>(&self, writer: &mut W, text: &[u8]) -> io::Result<()> {
        if self.in_content {
            writer.write_all(text)?;
        }
        Ok(())
    }
}

impl Formatter for Untagged<'_> {
    fn begin_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth += 1;
        self.write_if_content(writer, b"{")
    }

    fn end_object<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.depth -= 1;
        self.in_content = self.depth > 0;
        self.write_if_content(writer, b"}")
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.write_if_content(writer, b":")?;
        self.in_content = true;
        Ok(())
    }

    fn begin_string<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.write_if_content(writer, b"\"")
    }

    fn end_string<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
        self.write_if_content(writer, b"\"")
    }

    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        writer: &mut W,
        fragment: &str,
    ) -> io::Result<()> {
        if self.in_content {
            return CompactFormatter.write_string_fragment(writer, fragment);
        }
        self.kind.push_str(fragment);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_columns_hold_exactly_the_text_that_serde_writes() {
        let cases = [
            ("task_started", "{}"),
            ("taken_over", r#"{"by":null}"#),
            ("task_restarted", r#"{"error":"{\"a\":\n\u0000 顺丰}"}"#),
            ("learned", r#"{"memory":7,"cards":[[1,"verified"]]}"#),
            (
                "run_accepted",
                r#"{"input":"","context":{"a":{},"b":[{"c":1.5}]}}"#,
            ),
        ];
        for (kind, content) in cases {
            let payload = join(kind, content).unwrap();
            let columns = split(&payload).unwrap();
            assert_eq!(columns.kind, kind);
            assert_eq!(
                format!(r#"{{"{kind}":{}}}"#, columns.content),
                serde_json::to_string(&payload).unwrap()
            );
        }
    }
}
