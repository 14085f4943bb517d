use std::fs;
use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::tiny::{Tiny, flip_a_bit};
use crate::cache::chat_model::Settings;
use crate::{Error, LocalModel};

const SHARD: &str = "model-0.safetensors";

#[derive(Default)]
struct Script {
    /// Answers everything with this status.
    status: Option<u16>,
    /// Breaks off the first shard, once.
    cut: bool,
    /// Changes the files' version at the break.
    change: bool,
    version: u32,
    /// Each request's file and first byte.
    seen: Vec<(String, usize)>,
}

/// Serves the tiny model on loopback to holders of a token, and returns a maker of clients for it.
async fn hub(tiny: &Tiny, script: Script) -> (impl Fn() -> LocalModel, Arc<Mutex<Script>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let script = Arc::new(Mutex::new(script));
    let (shared, folder) = (script.clone(), tiny.folder.path().to_owned());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).await.unwrap() > 2 {}
            let between = |open, close| Some(head.split_once(open)?.1.split_once(close)?.0);
            let name = between("GET /test/tiny/resolve/main/", " ").unwrap();
            let from = between("range: bytes=", "-").map_or(0, |from| from.parse().unwrap());
            let file = fs::read(folder.join(name));
            let response = {
                let mut script = shared.lock().unwrap();
                script.seen.push((name.into(), from));
                let status = script.status.unwrap_or(match &file {
                    _ if !head.contains("Bearer letmein") => 401,
                    Err(_) => 404,
                    Ok(_) if from > 0 => 206,
                    Ok(_) => 200,
                });
                let mut body = file.unwrap_or_default().split_off(from);
                let (length, version) = (body.len(), script.version);
                if name == SHARD && std::mem::take(&mut script.cut) {
                    body.truncate(1000);
                    script.version += u32::from(script.change);
                }
                let fields =
                    format!("content-length: {length}\r\netag: \"{version}\"\r\nconnection: close");
                [
                    format!("HTTP/1.1 {status} -\r\n{fields}\r\n\r\n").into_bytes(),
                    body,
                ]
                .concat()
            };
            let _ = stream.write_all(&response).await;
        }
    });
    let settings = move || Settings {
        model: "test/tiny".into(),
        endpoint: endpoint.clone(),
        token: Some("letmein".into()),
        ..tiny.settings()
    };
    (move || LocalModel::with(settings()), script)
}

async fn prepare(model: &LocalModel) -> Result<(), Error> {
    model.prepare(Arc::new(|_| ())).await
}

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
    let (model, script) = hub(&tiny, Script::default()).await;
    let (first, second) = (model(), model());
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
        let size = tiny.folder.path().join(SHARD).metadata().unwrap().len();
        let last = reports
            .try_iter()
            .filter(|report| report.activity.ends_with(SHARD))
            .last()
            .unwrap();
        assert_eq!((last.done, last.total), (size, size));
    }
}

#[tokio::test]
async fn a_failed_download_says_what_to_do_and_can_be_retried() {
    let tiny = Tiny::new();
    let (model, script) = hub(&tiny, Script::default()).await;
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
    let (model, script) = hub(&tiny, Script::default()).await;
    assert!(
        matches!(prepare(&model()).await, Err(Error::UnsupportedModel(reason)) if reason.contains("gpt2"))
    );
    assert_eq!(script.lock().unwrap().seen.len(), 1);
}

#[tokio::test]
async fn a_missing_folder_is_not_looked_for_on_the_hub() {
    let tiny = Tiny::new();
    for name in ["./missing", "../missing", "missing", "a/b/c", ""] {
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
