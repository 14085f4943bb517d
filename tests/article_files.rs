//! Tests of how help articles are read from files as people save and export them.
//!
//! `tests/articles` has one article as Word, Excel and two kinds of PDF, a PDF with a harder
//! layout, and two that cannot be read.

use agent_reach::Found;
use serde_json::json;

use crate::support::*;

/// What a search of this one file finds.
async fn search(name: &str, content: impl AsRef<[u8]>, query: &str) -> Vec<Found> {
    let world = World::new().await;
    world.article(name, content);
    let knowledge = world.knowledge(&help_desk("")).await;
    knowledge.search(query).await.unwrap()
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(in_repository("tests/articles").join(name)).unwrap()
}

/// A text as it is, and as Windows programs and old Macs save it.
fn as_saved(text: &str) -> [Vec<u8>; 4] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mac = text.replace('\n', "\r");
    [text.into(), windows.into(), utf16, mac.into()]
}

#[tokio::test]
async fn markdown_keeps_its_title_headings_links_and_table_headers() {
    let body = "# Delivery\n\nIntro.\n\n## Abroad\n\n### Prices\n\nSee the [map](/map),\nor ~~call~~ write.\n\n\
        | To | Costs |\n|---|---|\n| Norway | **18** |\n\n<!-- Norway was 15. -->\n\n请保留\n包装。";
    let matters = [
        "---\nurl: https://shop.example/delivery\ntags: [a, b]\n---\n",
        "+++\nPermalink = 'https://shop.example/delivery'\ndate = 2026-01-01\n+++\n",
    ];
    let expected = json!([{
        "source": "help/a.MD",
        "title": "Delivery",
        "text": "Abroad > Prices\nSee the map (https://shop.example/map), or write.\n\n\
            To: Norway; Costs: 18\n\n请保留包装。",
        "url": "https://shop.example/delivery",
    }]);
    for matter in matters {
        for content in as_saved(&format!("{matter}{body}")) {
            assert_eq!(json!(search("a.MD", content, "Norway").await), expected);
        }
    }
}

#[tokio::test]
async fn only_a_web_address_is_an_articles_url() {
    for url in ["javascript:alert(1)", "/returns", "file:///etc/passwd"] {
        let content = format!("---\nurl: '{url}'\n---\nReturn it.");
        assert_eq!(search("a.md", content, "return").await[0].url, None);
    }
}

#[tokio::test]
async fn a_page_is_read_without_what_surrounds_its_article() {
    let article = r#"<h1>Shipping</h1><p>We ship to Norway &amp; <b>Ice</b>land.<p hidden>NOISE
        <table><tr><th>To<th>By<th>Costs<tr><td rowspan=2>Oslo<td>Air<td>18<tr><td>Sea<td>9</table>
        <script>var a = "</p>NOISE";</script><div class="x breadcrumb"><ul><li>NOISE</ul></div>"#;
    let head = r#"<!doctype html><title>Shipping | Shop</title><style>p { NOISE }</style>
        <link rel="canonical" href="https://shop.example/ship">"#;
    let pages = [
        format!("{head}<header>NOISE</header><nav>NOISE</nav>{article}<footer>NOISE"),
        format!("{head}<body class=sidebar><div>NOISE</div><main>{article}</main>NOISE"),
        format!("{head}<div>NOISE<article>{article}</article></div>"),
        format!("{head}<table><tr><td class=menu>NOISE<td>{article}</table>"),
    ];
    let expected = json!([{
        "source": "help/a.html",
        "title": "Shipping",
        "text": "We ship to Norway & Iceland.\n\nTo: Oslo; By: Air; Costs: 18\nTo: Oslo; By: Sea; Costs: 9",
        "url": "https://shop.example/ship",
    }]);
    for page in pages {
        assert_eq!(json!(search("a.html", &page, "Norway").await), expected);
    }
}

#[tokio::test]
async fn a_price_keeps_its_column_and_takes_no_digits_from_a_superscript() {
    let page = "<p>To Norway from $19<sup>99</sup>, on the 1<sup>st</sup>.\
        <table><tr><td>Zone<td>1 kg<td>2 kg<td>5 kg<td>9 kg<tr><td>North<td>$5<td>$5<td><td>$14</table>";
    let found = search("a.html", page, "Norway").await;
    assert_has(
        &found[0].text,
        &["$19^99, on the 1st.", "North; $5; $5; ; $14"],
    );
}

#[tokio::test]
async fn a_long_article_is_cut_between_rows_and_each_keeps_its_header() {
    let mut content = "# Parts\n\n## Lids\n\n| Part | Costs |\n|---|---|\n".to_owned();
    for number in 100..400 {
        content += &format!("| L-{number} | {number}.50 |\n");
    }
    let found = &search("a.md", content, "L-333").await[0];
    assert_eq!(found.title, "Parts");
    assert!(found.text.starts_with("Lids\nPart: L-") && found.text.len() < 1300);
    assert_has(&found.text, &["Part: L-333; Costs: 333.50"]);
}

#[tokio::test]
async fn plain_text_has_its_first_line_or_its_name_as_its_title() {
    let titled = search("a.txt", "Descaling\n\nUse citric acid.", "acid").await;
    assert_eq!(titled[0].title, "Descaling");
    assert_eq!(titled[0].text, "Use citric acid.");
    let untitled = search("kettle_care.txt", "Use citric acid.\n\nRinse.", "kettle").await;
    assert_eq!(untitled[0].title, "kettle care");
}

#[tokio::test]
async fn each_row_of_a_csv_file_is_found_alone_however_it_was_saved() {
    let clean = "question,answer,url\nGift cards?,\"Yes, from 10; by mail.\",https://shop.example/cards\n\
        Lids?,Sold apart.,\n";
    let mut files = Vec::from(as_saved(clean));
    let others = [
        "question;answer;url\nGift cards?;\"Yes, from 10; by mail.\";https://shop.example/cards\nLids?;No, no, no.;",
        "question\tanswer\turl\nGift cards?\tYes, from 10; by mail.\thttps://shop.example/cards",
        &format!("sep=,\nOur FAQ,,\nExported,today,\n\n,,\n{clean}{clean}"),
        &clean.replace(",answer,", " , answer ,"),
    ];
    files.extend(others.map(Vec::from));
    let expected = json!({
        "source": "help/faq.csv",
        "title": "Gift cards?",
        "text": "question: Gift cards?\nanswer: Yes, from 10; by mail.",
        "url": "https://shop.example/cards",
    });
    for content in files {
        assert_eq!(json!(search("faq.csv", content, "gift").await[0]), expected);
    }

    let headless = "Do you sell gift cards?,From 10.\nAnd lids?,Sold apart.";
    let found = search("faq.csv", headless, "gift").await;
    assert_eq!(found[0].text, "Do you sell gift cards?\nFrom 10.");
    let prices = "Prices\n\nPart,Costs\nLid,5\nFilter,7";
    let found = search("parts.csv", prices, "filter").await;
    assert_eq!(found[0].text, "Part: Filter\nCosts: 7");
}

#[tokio::test]
async fn word_documents_and_pdfs_keep_their_headings_words_and_tables() {
    for name in ["delivery.docx", "browser.pdf", "report.pdf"] {
        let abroad = &search(name, fixture(name), "Norway").await[0];
        assert_eq!(abroad.title, "Delivery", "{name}");
        let parts = [
            "Abroad\nWe ship by air to the countries below, and a fine courier collects any \
             customs duties from you before handing the parcel over.",
            "To: Norway; Takes: 8 days; Costs: 18",
        ];
        assert_has(&abroad.text, &parts);
        let pickup = &search(name, fixture(name), "取件码").await[0];
        assert_eq!(pickup.text, "自提\n包裹保留五天，凭取件码领取。", "{name}");
    }
    let word = search("a.docx", fixture("delivery.docx"), "Norway").await;
    assert_has(&word[0].text, &["the map (https://shop.example/map)"]);
    assert_lacks(&word[0].text, &["DELETED", "HIDDEN"]);
}

#[tokio::test]
async fn a_pdfs_sentences_stay_whole_across_columns_wide_lines_and_from_the_right() {
    let cases = [
        (
            "postage",
            "It should be complete, and in its original packaging",
        ),
        ("sealed", "cannot be returned\n\nSealed goods"),
        (
            "纳税人",
            "点击“申请发票”，填写抬头和邮箱。抬头为单位的，还需要填写纳税人识别号。",
        ),
        ("الشحن", "يستغرق الشحن إلى مصر 14 يوما"),
    ];
    for (query, part) in cases {
        let found = search("a.pdf", fixture("layout.pdf"), query).await;
        assert_has(&found[0].text, &[part]);
    }
}

#[tokio::test]
async fn no_text_is_lost_for_standing_in_a_note_a_long_heading_or_beside_a_teaser() {
    let long = format!("# Returns\n## {}Norway\nText.", "Long. ".repeat(50));
    let cases = [
        (
            "a.md",
            "# Returns\nText.\n\n<aside>Not from Norway.</aside>",
        ),
        ("a.md", &long),
        ("a.html", "<p>We ship to Norway.<article>More</article>"),
        (
            "a.html",
            "<main><p>Text.<aside>Not to Norway.</aside></main>",
        ),
        ("a.html", "<p>Text.<div role=region hidden>To Norway.</div>"),
    ];
    for (name, content) in cases {
        assert_eq!(search(name, content, "Norway").await.len(), 1, "{content}");
    }
}

#[tokio::test]
async fn a_workbooks_rows_read_as_excel_shows_them() {
    let search = |query| search("a.xlsx", fixture("delivery.xlsx"), query);
    let question = &search("取件码").await[0];
    assert_eq!(question.title, "怎么自提？");
    assert_eq!(question.text, "FAQ\n问题: 怎么自提？\n答案: 凭取件码领取。");
    let price = "Prices\nTo: Norway\nBy: Sea\nCosts: €9.50\nDuty: 7%\nFrom: 2026-03-01\nCode: 0042";
    assert_eq!(search("sea").await[0].text, price);
    assert_eq!(search("margin").await, []);
}

#[tokio::test]
async fn check_names_each_file_that_is_left_out_and_the_others_are_searched() {
    let world = World::new().await;
    let word = fixture("delivery.docx");
    let cases: [(&str, &[u8], &str); 11] = [
        ("scan.pdf", &fixture("scan.pdf"), "may be a scan"),
        ("locked.pdf", &fixture("locked.pdf"), "password"),
        ("fake.pdf", b"Not a PDF.", "damaged"),
        ("cut.docx", &word[..word.len() / 2], "damaged"),
        ("word.xlsx", &word, "damaged"),
        ("gbk.txt", b"ok\n\xb7\xa2\xc6\xb1", "line 2 is not UTF-8"),
        ("old.doc", b"Old.", "save it as"),
        ("empty.html", b"<script>app()</script>", "no text"),
        (
            "quote.csv",
            b"q,a\nA?,\"Yes.\nB?,No.",
            "row 2 is never closed",
        ),
        ("matter.md", b"---\ntitle: A: b\n---\nText.", "front matter"),
        ("draft.md", b"---\ndraft: true\n---\nReturns.", "draft"),
    ];
    for (name, content, _) in cases {
        world.article(name, content);
    }
    let huge = std::fs::File::create(world.path("help/huge.txt")).unwrap();
    huge.set_len((64 << 20) + 1).unwrap();
    for litter in ["logo.png", ".git/returns.md", "~$returns.docx"] {
        world.article(litter, "Returns.");
    }
    world.article("more/good.md", "Returns are free.");
    world.topology(&help_desk(""));

    let shown = world.reach(&["check"]).await;
    assert_eq!(shown.code, Some(0));
    assert_has(
        &shown.out,
        &["help/huge.txt is left out: it is larger than 64 MiB"],
    );
    for (name, _, cause) in cases {
        let line = shown.out.lines().find(|line| line.contains(name));
        assert_has(line.unwrap_or(name), &[cause]);
    }
    let survey = &world.reach(&["check", "--json"]).await.json()["knowledge"]["help"];
    assert_eq!(survey["files"], 1);
    assert_eq!(survey["unreadable"].as_array().unwrap().len(), 12);
    assert!(!world.path(".reach").exists());

    let knowledge = world.knowledge(&help_desk("")).await;
    assert_eq!(found_in(&knowledge, "returns").await, ["more/good.md"]);
}
