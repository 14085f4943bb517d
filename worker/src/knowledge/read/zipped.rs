//! Opens the ZIP archive that a Word or Excel file is.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use zip::ZipArchive;

use super::MAX_UNPACKED_MIB;

pub(super) type Archive = ZipArchive<BufReader<File>>;

/// Opens an archive, and refuses one whose XML unpacks to more than the limit.
pub(super) fn open(path: &Path) -> Result<Archive, String> {
    let file = File::open(path).map_err(|error| error.to_string())?;
    let damaged = |_| "it is damaged, has a password, or is in an older format".to_owned();
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;

    let too_large = || format!("it unpacks to more than {MAX_UNPACKED_MIB} MiB; split it");
    let mut room = MAX_UNPACKED_MIB << 20;
    if archive.decompressed_size() > Some(room.into()) {
        return Err(too_large());
    }
    // The sizes that an archive declares may be false, so its parts are also counted.
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(damaged)?;
        let bytes = io::copy(&mut part.take(room + 1), &mut io::sink());
        let bytes = bytes.map_err(|error| format!("it is damaged: {error}"))?;
        room = room.checked_sub(bytes).ok_or_else(too_large)?;
    }
    Ok(archive)
}
