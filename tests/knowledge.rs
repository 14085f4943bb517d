//! Tests of how help articles are found, and of how their index keeps up with the files.

use std::fs;
use std::path::PathBuf;

use agent_reach::model::ModelReply;
use agent_reach::{Runtime, Status, Topology};
use serde_json::json;

use crate::support::*;

const NOTHING: [&str; 0] = [];

async fn shop() -> World {
    let world = World::new().await;
    let returns = "---\ntitle: Returns\nurl: https://shop.example/returns\n---\n\
        Goods can be returned within 30 days. We pay the postage.";
    world.article("returns.md", returns);
    world.article("abroad.md", "# Abroad\n\nWe ship to Norway by air.");
    world.article("发票.md", "# 发票\n\n下单后可以申请增值税专用发票。");
    world
}

/// Every file under a folder, at any depth.
fn files_under(folder: PathBuf) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(path));
        } else {
            files.push(path);
        }
    }
    files
}

#[tokio::test]
async fn keywords_find_an_article_in_any_language_and_under_other_endings() {
    // Each is a language, its article, and a question with other forms of the article's words.
    #[rustfmt::skip]
    let cases = [
        ("en", "Parcels are delivered by the courier in the morning.", "who is delivering my parcel?"),
        ("es", "Las devoluciones son gratuitas para los socios.", "¿Es gratuita la devolucion?"),
        ("de", "Die Versandkosten für das Ausland trägt der Käufer.", "Was kostet der Versand?"),
        ("fr", "Les remboursements sont faits par virement.", "Quand suis-je remboursé ?"),
        ("ro", "Produsele comandate se livrează în două zile la adresă.", "Când livrați produsul?"),
        ("tr", "İadeler için ürünleri ve faturayı bu adrese gönderin.", "Ürünü nasıl iade ederim?"),
        ("vi", "Chúng tôi bảo hành sản phẩm trong hai năm cho bạn.", "bao hanh san pham"),
        ("pl", "Reklamacje są rozpatrywane w ciągu tygodnia od zgłoszenia.", "Jak zgłosić reklamację?"),
        ("ru", "Доставка заказов занимает три дня.", "Когда доставят мой заказ?"),
        ("el", "Οι επιστροφές προϊόντων είναι δωρεάν.", "Πώς κάνω επιστροφή προϊόντος;"),
        ("ar", "يستغرق الشحن إلى مصر أسبوعًا.", "كم مدة شحن لمصر؟"),
        ("hi", "खराब उत्पादों की वापसी मुफ़्त है।", "उत्पाद की वापसी कैसे करें?"),
        ("th", "ลูกค้าสามารถคืนสินค้าได้ภายในเจ็ดวัน", "คืนสินค้าอย่างไร"),
        ("zh", "会员积分在一年后清零。", "积分会过期吗？"),
        ("ja", "ギフトの包装は無料で承ります。", "包装は無料ですか"),
        ("ko", "환불은 영업일 기준 사흘 안에 처리됩니다.", "환불이 언제 처리되나요?"),
    ];
    let world = World::new().await;
    for (language, article, _) in cases {
        world.article(&format!("{language}.txt"), article);
    }
    let knowledge = world.knowledge(&help_desk("")).await;
    for (language, _, question) in cases {
        let found = found_in(&knowledge, question).await;
        assert_eq!(found, [format!("{language}.txt")], "{question}");
    }
}

#[tokio::test]
async fn codes_and_numbers_match_exactly() {
    let world = World::new().await;
    world.article("a.md", "# The KT-2200\n\nWe ship it with a lid for 1,250.");
    world.article("b.md", "# The KT-2201\n\nWe ship it with a lid for 125.");
    world.serve_embeddings();
    for more in ["", EMBEDDINGS] {
        let knowledge = world.knowledge(&help_desk(more)).await;
        for query in [
            "KT-2200",
            "kt2200",
            "ＫＴ－２２００",
            "1250",
            "ship a KT-2200?",
        ] {
            assert_eq!(found_in(&knowledge, query).await, ["a.md"], "{query}");
        }
        assert_eq!(found_in(&knowledge, "KT 2201").await[0], "b.md");
        for query in ["KT-220", "KT-22000", "12", "Do you ship the KT-2300 lid?"] {
            assert_eq!(found_in(&knowledge, query).await, NOTHING, "{query}");
        }
    }
}

#[tokio::test]
async fn a_question_that_no_article_covers_finds_nothing() {
    let world = shop().await;
    world.serve_embeddings();
    let long = "x ".repeat(100_000);
    let questions = [
        "Is the moon made of cheese?",
        "Can students rent an air fryer in Paris for a party?",
        "你们招人吗",
        "Hello, can you?",
        "text:* OR (\"",
        "",
        &long,
    ];
    for more in ["", EMBEDDINGS] {
        let knowledge = world.knowledge(&help_desk(more)).await;
        for question in questions {
            assert_eq!(found_in(&knowledge, question).await, NOTHING, "{question}");
        }
    }
    let lenient = help_desk("").replace("] }", "], min_match = 0 }");
    let knowledge = world.knowledge(&lenient).await;
    assert_eq!(found_in(&knowledge, questions[1]).await, ["abroad.md"]);
}

#[tokio::test]
async fn top_limits_a_result_and_equal_passages_come_in_the_order_of_their_files() {
    let world = World::new().await;
    let topology = help_desk("").replace("] }", "], top = 2 }");
    for name in ["c.md", "b.md", "a.md"] {
        world.article(name, "# Kettles\n\nDescale monthly.");
        world.knowledge(&topology).await;
    }
    let knowledge = world.knowledge(&topology).await;
    assert_eq!(found_in(&knowledge, "kettle").await, ["a.md", "b.md"]);
}

#[tokio::test]
async fn embeddings_find_by_meaning_and_keywords_stand_in_while_they_are_down() {
    let world = shop().await;
    world.server.replies("vectors", [(500, json!({}))]);
    let never_embedded = world.knowledge(&help_desk(EMBEDDINGS)).await;
    assert_eq!(found_in(&never_embedded, "Norway").await, ["abroad.md"]);

    world.serve_embeddings();
    let knowledge = world.knowledge(&help_desk(EMBEDDINGS)).await;
    assert_eq!(found_in(&knowledge, "可以退货吗").await, ["returns.md"]);
    assert_eq!(found_in(&knowledge, "An invoice?").await, ["发票.md"]);

    let too_short = json!({"data": [{"embedding": [1.0]}]});
    for broken in [
        (500, json!({})),
        (200, json!({"data": []})),
        (200, too_short),
    ] {
        world.server.replies("vectors", [broken]);
        assert_eq!(found_in(&knowledge, "Norway").await, ["abroad.md"]);
    }
}

#[tokio::test]
async fn meaning_finds_one_passage_among_thousands_of_sentences() {
    let world = shop().await;
    world.serve_embeddings();
    world.article(
        "filler.csv",
        ("Nothing to see. ".repeat(70) + "\n").repeat(130),
    );
    let knowledge = world.knowledge(&help_desk(EMBEDDINGS)).await;
    assert_eq!(found_in(&knowledge, "可以退货吗").await, ["returns.md"]);
}

#[tokio::test]
async fn changes_take_effect_at_a_start_and_only_they_are_embedded() {
    let world = shop().await;
    world.serve_embeddings();
    let topology = help_desk(EMBEDDINGS);
    let earlier = world.knowledge(&topology).await;
    let at_first = world.embedded().len();
    world.knowledge(&topology).await;
    assert_eq!(world.embedded().len(), at_first);

    // The edit keeps the file's length and its time of modification.
    let path = world.path("help/abroad.md");
    let modified = path.metadata().unwrap().modified().unwrap();
    world.article("abroad.md", "# Abroad\n\nWe ship to Sweden by air.");
    let file = fs::File::options().append(true).open(path).unwrap();
    file.set_modified(modified).unwrap();
    fs::rename(world.path("help/returns.md"), world.path("help/back.md")).unwrap();
    fs::remove_file(world.path("help/发票.md")).unwrap();
    let knowledge = world.knowledge(&topology).await;

    assert_eq!(world.embedded()[at_first..], ["We ship to Sweden by air."]);
    assert_eq!(found_in(&knowledge, "Sweden").await, ["abroad.md"]);
    assert_eq!(found_in(&knowledge, "退货").await, ["back.md"]);
    assert_eq!(found_in(&knowledge, "Norway").await, NOTHING);
    assert_eq!(found_in(&knowledge, "发票").await, NOTHING);
    assert_eq!(found_in(&earlier, "Norway").await, ["abroad.md"]);

    let before = world.embedded().len();
    world.knowledge(&topology.replace("small", "large")).await;
    assert_has(world.embedded()[before..].concat(), &["30 days", "Sweden"]);
}

#[tokio::test]
async fn an_index_can_become_empty_and_fill_again() {
    let world = World::new().await;
    for _ in 0..2 {
        world.article("a.md", "Descale monthly.");
        let knowledge = world.knowledge(&help_desk("")).await;
        assert_eq!(found_in(&knowledge, "descale").await, ["a.md"]);
        fs::remove_file(world.path("help/a.md")).unwrap();
        let knowledge = world.knowledge(&help_desk("")).await;
        assert_eq!(found_in(&knowledge, "descale").await, NOTHING);
    }
}

#[tokio::test]
async fn damage_to_any_file_of_the_index_is_mended() {
    let world = shop().await;
    world.serve_embeddings();
    let topology = help_desk(EMBEDDINGS);
    world.knowledge(&topology).await;
    // A rebuilt index has files of other names, so they are taken by their place among the kinds.
    let files = || {
        let mut files = files_under(world.path(".reach/knowledge"));
        files.retain(|file| file.metadata().unwrap().len() > 0);
        files.sort_by_key(|file| file.extension().map(ToOwned::to_owned));
        files
    };
    for place in 0..files().len() {
        for damage in ["flip", "cut", "remove"] {
            let file = &files()[place];
            let mut bytes = fs::read(file).unwrap();
            let middle = bytes.len() / 2;
            fs::remove_file(file).unwrap();
            bytes[middle] ^= 0xff;
            match damage {
                "flip" => fs::write(file, &bytes).unwrap(),
                "cut" => fs::write(file, &bytes[..middle]).unwrap(),
                _ => {}
            }
            let knowledge = world.knowledge(&topology).await;
            for (query, name) in [("Norway", "abroad.md"), ("退货", "returns.md")] {
                let found = found_in(&knowledge, query).await;
                assert_eq!(found, [name], "{damage} {}", file.display());
            }
        }
    }
}

#[tokio::test]
async fn processes_that_start_together_share_one_index() {
    let world = shop().await;
    world.serve_embeddings();
    world.topology(&help_desk(EMBEDDINGS));
    let search = || world.reach(&["search", "help", "退货", "--json"]);
    for finished in futures::future::join_all([search(), search(), search()]).await {
        assert_eq!(finished.json()[0]["source"], "help/returns.md");
    }
    let of_the_article = |text: &&String| text.contains("Norway");
    assert_eq!(world.embedded().iter().filter(of_the_article).count(), 1);
}

#[tokio::test]
async fn a_node_that_cannot_keep_an_index_builds_a_temporary_one() {
    let world = shop().await;
    world.write(".reach", "This file stands where the folder would.");
    let knowledge = world.knowledge(&help_desk("")).await;
    assert_eq!(found_in(&knowledge, "Norway").await, ["abroad.md"]);
}

#[tokio::test]
async fn a_server_takes_changes_in_when_it_reloads() {
    let world = shop().await;
    let search = ModelReply::call("help", json!({"query": "Norway"}));
    world.serve_scripts([("desk", vec![search, say("We ship to Norway.")])]);
    world.topology(&help_desk(node::KEYS));
    let node = world.serve().await;
    let sources = async || node.run(json!({"input": "Norway?"})).await["sources"].clone();

    fs::rename(world.path("help/abroad.md"), world.path("help/far.md")).unwrap();
    assert_eq!(sources().await[0]["source"], "help/abroad.md");
    node.signal("HUP");
    node.announcement(1).await;
    assert_eq!(sources().await[0]["source"], "help/far.md");
}

#[tokio::test]
async fn a_run_that_does_not_search_indexes_nothing() {
    let world = shop().await;
    let model = script([say("Hello.")]);
    let outcome = world.run(&help_desk(EMBEDDINGS), &model, "Hi").await;
    assert_ends(&outcome, Status::Done, "");
    assert!(world.embedded().is_empty());
    assert!(!world.path(".reach/knowledge").exists());
}

#[tokio::test]
async fn a_search_goes_by_keywords_when_the_vectors_take_too_long() {
    let world = shop().await;
    world.knowledge(&help_desk("")).await;
    let _release = world.server.hold("vectors");
    let model = calls([("help", json!({"query": "Norway"}))]);
    let topology = help_desk(&format!("timeout = '3s'\n{EMBEDDINGS}"));
    world.run(&topology, &model, "Norway?").await;
    assert_has(last_seen(&model), &["We ship to Norway by air."]);
}

#[tokio::test]
async fn long_indexing_reports_its_progress() {
    let world = shop().await;
    world.knowledge(&help_desk("")).await;
    // Holding the lock, as another process would, makes the wait last until it has been reported.
    let mut files = files_under(world.path(".reach/knowledge")).into_iter();
    let path = files.find(|file| file.ends_with("keywords.lock")).unwrap();
    let lock = fs::File::open(path).unwrap();
    lock.lock().unwrap();

    let (reports, reported) = std::sync::mpsc::channel();
    let builder = Runtime::builder(world.topology(&help_desk(""))).on_progress(move |progress| {
        lock.unlock().unwrap();
        reports.send(progress).unwrap();
    });
    builder.knowledge("help").await.unwrap();
    let reported: Vec<_> = reported.try_iter().collect();
    assert_has(&reported[0].activity, &["the articles of help"]);
    assert!(reported[0].done < reported[0].total);
    assert!(reported.last().is_some_and(|last| last.done == last.total));
}

#[tokio::test]
async fn the_command_prints_what_the_tool_finds() {
    let world = shop().await;
    world.topology(&help_desk(""));
    let returns = json!([{
        "source": "help/returns.md",
        "title": "Returns",
        "text": "Goods can be returned within 30 days. We pay the postage.",
        "url": "https://shop.example/returns",
    }]);
    let one = world
        .reach(&["search", "help", "returning", "--json"])
        .await;
    assert_eq!(one.json(), returns);
    assert_eq!(one.err, "");

    world.write("questions.txt", "\u{feff}returning\r\n\r\nthe moon\r\n");
    let batch = ["search", "help", "--batch", "questions.txt"];
    let lines = world.reach(&batch).await.lines();
    assert_eq!(lines, [returns, json!([]), json!([])]);

    let shown = world.reach(&["search", "help", "Norway"]).await.out;
    assert_has(shown, &["Abroad  help/abroad.md\nWe ship to Norway"]);
    let misspelt = world.reach(&["search", "halp", "Norway"]).await;
    assert_eq!(misspelt.code, Some(2));
    assert_has(misspelt.err, &["did you mean `help`?"]);
}

#[tokio::test]
async fn keys_that_cannot_work_are_refused_at_load() {
    let world = shop().await;
    let cases = [
        ("[\"help\"] }", "[\"hepl\"] }", "no folder or file `hepl`"),
        ("[\"help\"] }", "[\"\"] }", "no folder or file ``"),
        ("[\"help\"] }", "[] }", "nothing to search"),
        ("] }", "], top = 0 }", "`top` is out of range"),
        ("] }", "], min_similarity = 36 }", "from 0 to 1"),
        ("\"read\"", "\"write\"", "a search changes nothing"),
    ];
    for (from, to, message) in cases {
        let model = "[models.default]\nprovider = 'custom'\n";
        let source = help_desk(model).replace(from, to);
        let error = Topology::parse(&source, world.path("agents.toml")).unwrap_err();
        assert_has(error.to_string(), &[message]);
    }
}

#[tokio::test]
#[ignore = "downloads the embedding model"]
async fn the_real_embedder_finds_the_samples_articles_across_languages() {
    let world = World::new().await;
    for file in files_under(in_repository("shop/help")) {
        let name = file.file_name().unwrap().to_str().unwrap();
        world.article(name, fs::read(&file).unwrap());
    }
    let topology = help_desk("[embeddings]\nprovider = 'local'");
    // The timeout is for a query. However slow the machine, it does not end the indexing.
    world
        .knowledge(&format!("{topology}\ntimeout = '1ms'"))
        .await;
    let mut files = files_under(world.path(".reach/knowledge"));
    files.retain(|file| file.to_string_lossy().contains("vectors-"));
    assert!(files.iter().any(|file| file.metadata().unwrap().len() > 0));

    let knowledge = world.knowledge(&topology).await;
    let cases = [
        ("忘记密码怎么办", "password.md"),
        ("Do you offer gift wrapping?", "礼品包装.md"),
        ("What are your customer service hours?", "客服时间.md"),
    ];
    for (question, name) in cases {
        // An article in the question's own language that shares a word with it may come first.
        let found = found_in(&knowledge, question).await;
        assert!(found[..2].contains(&name.to_owned()), "{found:?}");
    }
    let found = found_in(&knowledge, "Is the moon made of cheese?").await;
    assert_eq!(found, NOTHING);
}
