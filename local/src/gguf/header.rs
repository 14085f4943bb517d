//! Reads the header of a GGUF file: its metadata, and where its tensors are.

use std::fs::File;
use std::io::{self, BufReader, Read, Take};
use std::path::Path;

use reach_shared::json::Object;
use serde_json::Value;

use crate::encoding::Encoding;
use crate::error::{Error, Result};
use crate::published::{OpenFile, PublishedTensor, PublishedTensors};

/// Several times the header of the largest vocabulary. With [`MAX_VALUES`], it keeps a damaged
/// length from filling the memory.
const MAX_BYTES: u64 = 128 << 20;
const MAX_VALUES: usize = 4 << 20;
const DEFAULT_ALIGNMENT: u64 = 32;
/// The number of the type of a list.
const LIST: u32 = 9;

/// What a GGUF file says of itself.
pub(super) struct Header {
    pub metadata: Object,
    /// The tensors by their names in GGUF.
    pub tensors: PublishedTensors,
}

pub(super) fn read(path: &Path) -> Result<Header> {
    let file = OpenFile::new(path)?;
    let locked = file.lock();
    let mut reader = Reader {
        file: &file,
        bytes: BufReader::new(&*locked).take(MAX_BYTES),
        values_left: MAX_VALUES,
    };
    let damaged = |error| Error::bad_file(path, format!("its header is damaged ({error})"));
    if reader.array().map_err(damaged)? != *b"GGUF" {
        return Err(Error::bad_file(path, "it is not a GGUF file"));
    }
    reader.header(path).map_err(|error| match error.kind() {
        io::ErrorKind::Unsupported => Error::UnsupportedQuantisation(path.display().to_string()),
        _ => damaged(error),
    })
}

struct Reader<'a> {
    file: &'a OpenFile,
    bytes: Take<BufReader<&'a File>>,
    values_left: usize,
}

impl Reader<'_> {
    fn header(&mut self, path: &Path) -> io::Result<Header> {
        let version = self.u32()?;
        if !matches!(version, 2 | 3) {
            return Err(io::Error::other(format!("its version is {version}")));
        }
        let tensor_count = self.u64()?;
        let mut metadata = Object::new();
        for _ in 0..self.u64()? {
            let key = self.text()?;
            let value = match self.u32()? {
                LIST => self.list()?,
                kind => self.value(kind)?,
            };
            metadata.insert(key, value);
        }
        let mut tensors = PublishedTensors::new();
        for _ in 0..tensor_count {
            tensors.insert(self.text()?, self.tensor(path)?);
        }

        let alignment = metadata.get("general.alignment").and_then(Value::as_u64);
        let header_bytes = MAX_BYTES - self.bytes.limit();
        let data_start = header_bytes
            .checked_next_multiple_of(alignment.unwrap_or(DEFAULT_ALIGNMENT))
            .ok_or_else(|| io::Error::other("its alignment is not usable"))?;
        for tensor in tensors.values_mut() {
            tensor.start = tensor.start.saturating_add(data_start);
        }
        Ok(Header { metadata, tensors })
    }

    /// A tensor, whose start counts from that of the data.
    fn tensor(&mut self, path: &Path) -> io::Result<PublishedTensor> {
        let mut shape = Vec::new();
        for _ in 0..self.u32()? {
            shape.push(self.u64()? as usize);
        }
        let encoding = Encoding::numbered(self.u32()?).ok_or(io::ErrorKind::Unsupported)?;
        // GGUF gives the length of a row first.
        let row_length = shape.first().copied().unwrap_or(1);
        if !row_length.is_multiple_of(encoding.block_values()) {
            return Err(io::Error::other("a tensor's rows are not whole blocks"));
        }
        shape.reverse();
        Ok(PublishedTensor {
            path: path.into(),
            file: self.file.clone(),
            start: self.u64()?,
            encoding,
            shape,
            is_interleaved: false,
        })
    }

    /// A list of plain values. No model has a list of lists, and llama.cpp reads none either.
    fn list(&mut self) -> io::Result<Value> {
        let kind = self.u32()?;
        let mut items = Vec::new();
        for _ in 0..self.u64()? {
            items.push(self.value(kind)?);
        }
        Ok(items.into())
    }

    /// A plain value of the type with this number.
    fn value(&mut self, kind: u32) -> io::Result<Value> {
        if self.values_left == 0 {
            return Err(io::Error::other("it has too many values"));
        }
        self.values_left -= 1;
        Ok(match kind {
            0 => u8::from_le_bytes(self.array()?).into(),
            1 => i8::from_le_bytes(self.array()?).into(),
            2 => u16::from_le_bytes(self.array()?).into(),
            3 => i16::from_le_bytes(self.array()?).into(),
            4 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.array()?).into(),
            6 => f32::from_le_bytes(self.array()?).into(),
            7 => (self.array()? != [0]).into(),
            8 => self.text()?.into(),
            10 => self.u64()?.into(),
            11 => i64::from_le_bytes(self.array()?).into(),
            12 => f64::from_le_bytes(self.array()?).into(),
            _ => return Err(io::Error::other(format!("a value has the type {kind}"))),
        })
    }

    fn text(&mut self) -> io::Result<String> {
        let length = self.u64()?;
        if length > self.bytes.limit() {
            return Err(io::Error::other("a text is too long"));
        }
        let mut bytes = vec![0; length as usize];
        self.bytes.read_exact(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn u32(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> io::Result<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const LENGTH: usize>(&mut self) -> io::Result<[u8; LENGTH]> {
        let mut bytes = [0; LENGTH];
        self.bytes.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}
