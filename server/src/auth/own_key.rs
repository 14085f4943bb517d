//! The key that a server makes for itself when the topology has none, and the file that keeps it.

use std::fmt;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use agent_reach::file::{ReadError, create_private_folder, read_text};
use tempfile::NamedTempFile;

use super::token;

/// The name of the key's file, in the topology's state folder.
pub(super) const FILE_NAME: &str = "reach-serve.key";
const MAX_FILE_MIB: u64 = 1;

/// The key of a server whose topology has none. Whoever sends it is the client `local`.
///
/// [`Server::own_key`](crate::Server::own_key) returns it.
///
/// ```
/// use reach_server::Server;
///
/// # agent_reach::example::run("", async |runtime| {
/// let server = Server::new(runtime);
/// server.open_locally()?;
/// let key = server.own_key().unwrap();
/// assert!(!format!("{key:?}").contains(key.expose()));
/// # Ok(()) });
/// ```
#[derive(Clone)]
pub struct OwnKey {
    key: String,
    path: PathBuf,
}

impl OwnKey {
    /// The key itself, to send as `Authorization: Bearer KEY`.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime);
    /// server.open_locally()?;
    /// let key = server.own_key().unwrap();
    /// let header = format!("Bearer {}", key.expose());
    /// assert!(header.len() > 32);
    /// # Ok(()) });
    /// ```
    pub fn expose(&self) -> &str {
        &self.key
    }

    /// The file that keeps the key from one start to the next.
    ///
    /// ```
    /// use reach_server::Server;
    ///
    /// # agent_reach::example::run("", async |runtime| {
    /// let server = Server::new(runtime);
    /// server.open_locally()?;
    /// let key = server.own_key().unwrap();
    /// assert_eq!(std::fs::read_to_string(key.path())?.trim(), key.expose());
    /// # Ok(()) });
    /// ```
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Reads the key in `folder`, after making one if there is none.
    pub(crate) fn load_or_create(folder: &Path) -> io::Result<Self> {
        let path = folder.join(FILE_NAME);
        let explain = |error: io::Error| {
            let message = format!(
                "cannot use {} for the server's key: {error}",
                path.display()
            );
            io::Error::new(error.kind(), message)
        };
        if !path.try_exists().map_err(explain)? {
            create(folder, &path).map_err(explain)?;
        }
        let key = read(&path).map_err(explain)?;
        Ok(Self { key, path })
    }
}

impl fmt::Debug for OwnKey {
    /// Leaves the key out, so that it does not end up in a log.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnKey")
            .field("path", &self.path)
            .finish_non_exhaustive()
    }
}

/// Puts a new key at `path`, unless another process is quicker.
///
/// The key is written to a temporary file, which has the mode 0600 from its creation, and gets its
/// name only once it is whole. So nobody reads half a key, and two servers that start together end
/// up with the same one.
fn create(folder: &Path, path: &Path) -> io::Result<()> {
    create_private_folder(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    writeln!(draft, "{}", token::random()?)?;
    draft.as_file().sync_all()?;
    match draft.persist_noclobber(path) {
        Ok(_) => Ok(()),
        Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => Ok(()),
        Err(failure) => Err(failure.error),
    }
}

/// Reads a whole key, and nothing less: an empty one would match a request that sends none, and a
/// cut one could be guessed.
fn read(path: &Path) -> io::Result<String> {
    match read_text(path, MAX_FILE_MIB) {
        Ok(text) if token::is_well_formed(text.trim()) => Ok(text.trim().to_owned()),
        Err(ReadError::Io(error)) => Err(error),
        Ok(_) | Err(_) => Err(io::Error::new(
            ErrorKind::InvalidData,
            "it is empty or damaged; delete it, and a new key is made",
        )),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::{fs, thread};

    use super::*;

    #[test]
    fn servers_that_start_together_agree_on_one_key() {
        const SERVERS: usize = 8;
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("not-yet-made");
        let start = Barrier::new(SERVERS);
        let load = || {
            start.wait();
            OwnKey::load_or_create(&folder).unwrap().key
        };
        let keys = thread::scope(|scope| {
            let servers = [(); SERVERS].map(|()| scope.spawn(load));
            servers.map(|server| server.join().unwrap())
        });
        assert!(keys.iter().all(|key| *key == keys[0]));
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    }

    #[test]
    fn debug_output_does_not_show_the_key() {
        let folder = tempfile::tempdir().unwrap();
        let key = OwnKey::load_or_create(folder.path()).unwrap();
        assert!(!format!("{key:?}").contains(key.expose()));
    }
}
