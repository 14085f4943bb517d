//! Reads text files, writes spreadsheet cells and makes private folders as the runtime itself does.
//!
//! It is for programs that take requests from users' files, or export what the journal holds.

/// For a file that a person has saved.
///
/// ```
/// use agent_reach::file::read_text;
///
/// # agent_reach::example::build("", async |builder| {
/// std::fs::write("requests.csv", "\u{feff}input")?;
/// assert_eq!(read_text("requests.csv".as_ref(), 1)?, "input");
/// # Ok(()) });
/// ```
///
pub use reach_shared::file::read_text;

/// The error of [`read_text`].
///
/// ```
/// use agent_reach::file::{ReadError, read_text};
///
/// # agent_reach::example::build("", async |builder| {
/// let error = read_text("missing.csv".as_ref(), 1).unwrap_err();
/// assert!(matches!(error, ReadError::Io(_)));
/// # Ok(()) });
/// ```
///
pub use reach_shared::file::ReadError;

/// For a customer's or a model's text in an export.
///
/// ```
/// use agent_reach::file::guard_cell;
///
/// assert_eq!(guard_cell("=1+1"), "'=1+1");
/// assert_eq!(guard_cell("-5"), "-5");
/// ```
///
pub use reach_shared::file::guard_cell;

/// For a folder that will hold customers' data.
///
/// ```
/// use agent_reach::file::create_private_folder;
///
/// # agent_reach::example::build("", async |builder| {
/// create_private_folder("exports".as_ref())?;
/// assert!(std::fs::metadata("exports")?.is_dir());
/// # Ok(()) });
/// ```
///
pub use reach_shared::private::create_folder as create_private_folder;
