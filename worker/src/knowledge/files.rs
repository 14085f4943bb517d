//! Lists the files under a tool's `paths`, and surveys them for `reach check`.

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Component, Path, PathBuf};

use reach_shared::article::{Survey, Unreadable};
use reach_shared::topology::Knowledge;
use walkdir::{DirEntry, WalkDir};

use super::passage::{self, Passage};
use super::read;

/// An export has these beside its articles. They hold no text, so they are passed over in silence.
const ASSETS: [&str; 21] = [
    "avif", "bmp", "css", "db", "eot", "gif", "ico", "ini", "jpeg", "jpg", "js", "map", "mp3",
    "mp4", "otf", "png", "svg", "ttf", "webp", "woff", "woff2",
];

/// A file that may be an article.
pub(super) struct ArticleFile {
    path: PathBuf,
    /// Its path from the topology's folder, with `/` on every system.
    pub source: String,
    pub bytes: u64,
    /// This changes whenever the file does.
    pub stamp: u64,
}

impl ArticleFile {
    /// Reads the file, and cuts it into passages. There is at least one.
    pub(super) fn passages(&self) -> Result<Vec<Passage>, Unreadable> {
        let unreadable = |cause| Unreadable::new(self.source.clone(), cause);
        let article = read::article(&self.path).map_err(unreadable)?;
        let passages = passage::cut(article, &self.source);
        if passages.is_empty() {
            return Err(unreadable("it has no text".into()));
        }
        Ok(passages)
    }
}

/// What is under a tool's paths.
#[derive(Default)]
pub(super) struct Listing {
    /// Each file once, in the order of their sources.
    pub files: Vec<ArticleFile>,
    /// The folders that could not be listed, and the links that lead nowhere.
    pub unreadable: Vec<Unreadable>,
}

impl Listing {
    pub(super) fn of(settings: &Knowledge, folder: &Path) -> Self {
        let mut listing = Self::default();
        let mut files = BTreeMap::new();
        for path in &settings.paths {
            let walk = WalkDir::new(folder.join(path)).follow_links(true);
            for entry in walk.into_iter().filter_entry(is_wanted) {
                match entry.and_then(|entry| article_file(entry, folder)) {
                    Ok(Some(file)) => {
                        files.insert(file.source.clone(), file);
                    }
                    Ok(None) => {}
                    Err(error) => listing.unreadable.push(unlisted(&error, folder)),
                }
            }
        }
        listing.files = files.into_values().collect();
        listing
    }
}

/// Reads every file of a tool, without touching its index, and says what came of that.
pub fn survey(settings: &Knowledge, folder: &Path) -> Result<Survey, String> {
    let listing = Listing::of(settings, folder);
    let mut survey = Survey::default();
    survey.unreadable = listing.unreadable;
    for file in &listing.files {
        match file.passages() {
            Ok(passages) => {
                survey.files += 1;
                survey.passages += passages.len();
            }
            Err(unreadable) => survey.unreadable.push(unreadable),
        }
    }
    Ok(survey)
}

/// Leaves out what is hidden, and what editors and archivers keep beside the user's own files.
fn is_wanted(entry: &DirEntry) -> bool {
    let name = entry.file_name().to_string_lossy();
    let is_litter = name.starts_with('.')
        || name.starts_with("~$")
        || name.ends_with('~')
        || name == "__MACOSX";
    entry.depth() == 0 || !is_litter
}

fn article_file(entry: DirEntry, folder: &Path) -> walkdir::Result<Option<ArticleFile>> {
    // Reading a pipe or a device might never end.
    if !entry.file_type().is_file() || ASSETS.contains(&read::extension(entry.path()).as_str()) {
        return Ok(None);
    }
    let metadata = entry.metadata()?;
    let source = source(entry.path(), folder);
    Ok(Some(ArticleFile {
        stamp: stamp(&source, &metadata),
        bytes: metadata.len(),
        path: entry.into_path(),
        source,
    }))
}

fn unlisted(error: &walkdir::Error, folder: &Path) -> Unreadable {
    let cause = match error.io_error() {
        Some(cause) => cause.to_string(),
        None => "it is a link to a folder that it is in".into(),
    };
    Unreadable::new(source(error.path().unwrap_or(folder), folder), cause)
}

/// Names a file by its way from the topology's folder, which tells a customer nothing of the machine.
fn source(path: &Path, folder: &Path) -> String {
    let path: Vec<Component<'_>> = path.components().collect();
    let folder: Vec<Component<'_>> = folder.components().collect();
    let shared = path.iter().zip(&folder).take_while(|(a, b)| a == b).count();
    let mut names = vec!["..".into(); folder.len() - shared];
    for component in &path[shared..] {
        names.push(component.as_os_str().to_string_lossy());
    }
    names.join("/")
}

fn stamp(source: &str, metadata: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    // Another release may read a file in another way.
    env!("CARGO_PKG_VERSION").hash(&mut hasher);
    source.hash(&mut hasher);
    metadata.len().hash(&mut hasher);
    metadata.modified().ok().hash(&mut hasher);
    // A copy can keep the time of modification, but nothing can set the time of the last change.
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        (metadata.ino(), metadata.ctime(), metadata.ctime_nsec()).hash(&mut hasher);
    }
    hasher.finish()
}
