//! Getting a model into the cache, from a stand-in for the hub.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::WAITING;
use super::tiny::{Tiny, flip_a_bit};
use crate::cache::quantise::Writer;
use crate::cache::source::Source;
use crate::caller::Caller;
use crate::error::Error;
use crate::handles::LocalModel;
use crate::settings::Settings;
use crate::{files, published};

const SHARD: &str = "model-0.safetensors";

/// How the stand-in for the hub behaves, and what it has been asked.
#[derive(Default)]
pub(super) struct Script {
    /// Answers everything with this status.
    status: Option<u16>,
    /// Breaks off the first shard, once.
    cut: bool,
    /// Changes the files' version at the break.
    change: bool,
    version: u32,
    /// Each request's file and first byte.
    pub seen: Vec<(String, usize)>,
    /// What the listing says of the GGUF files.
    pub architecture: Option<&'static str>,
}

impl Script {
    /// The bytes of the response to the request with this `head`, for a file of `folder`.
    fn respond(&mut self, head: &str, folder: &Path) -> Vec<u8> {
        if head.starts_with("GET /api/models/test/tiny ") {
            return self.listing(folder);
        }
        let between = |open, close| Some(head.split_once(open)?.1.split_once(close)?.0);
        let name = between("GET /test/tiny/resolve/main/", " ").unwrap();
        let from = between("range: bytes=", "-").map_or(0, |from| from.parse().unwrap());
        self.seen.push((name.into(), from));

        let file = fs::read(folder.join(name));
        let status = self.status.unwrap_or(match &file {
            _ if !head.contains("Bearer letmein") => 401,
            Err(_) => 404,
            Ok(_) if from > 0 => 206,
            Ok(_) => 200,
        });
        let mut body = file.unwrap_or_default().split_off(from);
        let response_head = format!(
            "HTTP/1.1 {status} -\r\ncontent-length: {}\r\netag: \"{}\"\r\n\
             connection: close\r\n\r\n",
            body.len(),
            self.version
        );

        if name == SHARD && self.cut {
            self.cut = false;
            body.truncate(1000);
            if self.change {
                self.version += 1;
            }
        }
        [response_head.into_bytes(), body].concat()
    }

    fn listing(&self, folder: &Path) -> Vec<u8> {
        let names = files::names_in(folder).unwrap();
        let siblings: Vec<_> = names
            .iter()
            .map(|name| json!({"rfilename": name}))
            .collect();
        let body = json!({"siblings": siblings, "gguf": {"architecture": self.architecture}});
        let status = self.status.unwrap_or(200);
        format!("HTTP/1.1 {status} -\r\nconnection: close\r\n\r\n{body}").into_bytes()
    }
}

async fn serve(listener: TcpListener, script: Arc<Mutex<Script>>, folder: PathBuf) {
    while let Ok((stream, _)) = listener.accept().await {
        let mut stream = BufReader::new(stream);
        let mut head = String::new();
        // An empty line ends the head.
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let response = script.lock().unwrap().respond(&head, &folder);
        let _ = stream.write_all(&response).await;
    }
}

/// Serves the tiny model on loopback to holders of a token, and returns a maker of clients for it.
pub(super) async fn hub(
    tiny: &Tiny,
    model: &str,
    script: Script,
) -> (impl Fn() -> LocalModel, Arc<Mutex<Script>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let script = Arc::new(Mutex::new(script));
    tokio::spawn(serve(listener, script.clone(), tiny.folder.path().into()));
    let settings = move || Settings {
        model: model.into(),
        endpoint: endpoint.clone(),
        token: Some("letmein".into()),
        ..tiny.settings()
    };
    (move || LocalModel::with(settings()), script)
}

pub(super) async fn prepare(model: &LocalModel) -> Result<(), Error> {
    model.prepare(Arc::new(|_| ())).await
}

/// The first byte of each request for the first shard.
fn shard_requests(script: &Mutex<Script>) -> Vec<usize> {
    script
        .lock()
        .unwrap()
        .seen
        .iter()
        .filter(|(name, _)| name == SHARD)
        .map(|(_, from)| *from)
        .collect()
}

#[tokio::test]
async fn two_starts_at_once_download_once_and_later_ones_not_at_all() {
    let tiny = Tiny::new();
    let (model, script) = hub(&tiny, "test/tiny", Script::default()).await;
    let first = model();
    let second = model();
    tokio::try_join!(prepare(&first), prepare(&second)).unwrap();
    assert_eq!(shard_requests(&script), [0]);
    assert!(
        !tiny
            .cache
            .path()
            .join("models/test--tiny/download")
            .exists()
    );
    script.lock().unwrap().seen.clear();
    prepare(&model()).await.unwrap();
    assert_eq!(script.lock().unwrap().seen, []);
}

#[tokio::test]
async fn a_broken_download_resumes_unless_the_file_changed() {
    for (change, expected) in [(false, &[0, 1000][..]), (true, &[0, 1000, 0])] {
        let tiny = Tiny::new();
        let (model, script) = hub(
            &tiny,
            "test/tiny",
            Script {
                cut: true,
                change,
                ..Script::default()
            },
        )
        .await;
        let (sender, reports) = std::sync::mpsc::channel();
        model()
            .prepare(Arc::new(move |progress| sender.send(progress).unwrap()))
            .await
            .unwrap();
        assert_eq!(shard_requests(&script), expected);
        let shards = files::shards_in(tiny.folder.path()).unwrap();
        let size: u64 = shards
            .iter()
            .map(|path| path.metadata().unwrap().len())
            .sum();
        let last = reports
            .try_iter()
            .filter(|report| report.activity == "Downloading the model")
            .last()
            .unwrap();
        assert_eq!((last.done, last.total), (size, size));
    }
}

#[test]
fn tensors_are_quantised_as_they_arrive_and_again_if_their_shard_begins_anew() {
    let tiny = Tiny::new();
    tiny.engine();
    let expected = fs::read(tiny.cached("models")[0].join("weights-2.q8")).unwrap();
    let shards = files::shards_in(tiny.folder.path()).unwrap();
    let source = Source::read(tiny.folder.path(), &shards).unwrap();
    let target = tiny.cache.path().join("early.q8");

    // Gives the file, and how many bytes were left to quantise after the download.
    let write = |start_of_shard: &[u8], begins_anew: bool| {
        let partial = tiny.cache.path().join("shard.part");
        fs::write(&partial, start_of_shard).unwrap();
        let mut writer = Writer::create(&source, target.clone()).unwrap();
        writer.write_early(SHARD, &partial, &WAITING);
        if begins_anew {
            writer.forget(SHARD);
        }
        let left = AtomicU64::new(0);
        let caller = Caller {
            progress: &|progress| left.store(progress.total, Ordering::Relaxed),
            ..WAITING
        };
        let tensors = published::in_safetensors(&shards).unwrap();
        writer.finish(&tensors, &caller).unwrap();
        (fs::read(&target).unwrap(), left.into_inner())
    };
    let mut shard = fs::read(&shards[0]).unwrap();
    let (_, all) = write(&shard[..5], false);
    shard.truncate(shard.len() * 2 / 3);
    let (file, left) = write(&shard, false);
    assert!(file == expected && left < all * 4 / 5, "{left} of {all}");

    let middle = shard.len() / 3;
    shard[middle..middle + 100].fill(0);
    assert!(write(&shard, false).0 != expected);
    assert!(write(&shard, true) == (expected, all));
}

#[tokio::test]
async fn a_failed_download_says_what_to_do_and_can_be_retried() {
    let tiny = Tiny::new();
    let (model, script) = hub(&tiny, "test/tiny", Script::default()).await;
    let model = model();
    for (status, advice) in [(503, "HF_ENDPOINT"), (401, "HF_TOKEN")] {
        script.lock().unwrap().status = Some(status);
        assert!(
            prepare(&model)
                .await
                .unwrap_err()
                .to_string()
                .contains(advice)
        );
    }
    script.lock().unwrap().status = None;
    prepare(&model).await.unwrap();
}

#[tokio::test]
async fn another_architecture_is_turned_down_before_its_weights_are_fetched() {
    let tiny = Tiny::new();
    fs::write(
        tiny.folder.path().join("config.json"),
        r#"{"model_type": "gpt2"}"#,
    )
    .unwrap();
    let (model, script) = hub(&tiny, "test/tiny", Script::default()).await;
    let error = prepare(&model()).await.unwrap_err();
    assert!(matches!(error, Error::UnsupportedModel(reason) if reason.contains("gpt2")));
    assert_eq!(script.lock().unwrap().seen.len(), 1);
}

#[tokio::test]
async fn a_missing_folder_is_not_looked_for_on_the_hub() {
    let tiny = Tiny::new();
    for name in [
        "./missing",
        "../missing",
        "missing",
        "a/b/c",
        "a/b:",
        "a/b:../c",
        "",
    ] {
        let model = LocalModel::with(Settings {
            model: name.into(),
            ..tiny.settings()
        });
        assert!(
            matches!(prepare(&model).await, Err(Error::UnknownModel(_))),
            "{name}"
        );
    }
}

#[test]
fn damaged_cached_weights_are_rebuilt() {
    let tiny = Tiny::new();
    tiny.engine();
    let path = tiny.cached("models")[0].join("weights-2.q8");
    let sound = fs::read(&path).unwrap();
    flip_a_bit(&path);
    tiny.engine();
    assert!(fs::read(&path).unwrap() == sound);
    fs::write(&path, &sound[..1000]).unwrap();
    tiny.engine();
    assert!(fs::read(&path).unwrap() == sound);
}
