//! Tables of what an answer may state, given a source.

use serde_json::{Value, json};

use super::Claims;

/// The values of an answer that no part of the source gives.
fn unsourced(source: &Value, answer: &Value) -> Vec<String> {
    let claims = Claims::of(answer);
    let mut open = claims.all();
    let mut parts = vec![source];
    while let Some(part) = parts.pop() {
        open = &open - &claims.in_part(part);
        parts.extend(part.as_array().into_iter().flatten());
        parts.extend(part.as_object().into_iter().flat_map(|row| row.values()));
    }
    let written = open.iter().map(|place| claims.written(*place).to_owned());
    written.collect()
}

/// Each answer of `borne_out` must state a value and have a source, and none of `invented` may.
/// The answers are parted by ` ; `.
#[track_caller]
fn check(source: impl Into<Value>, borne_out: &str, invented: &str) {
    let source = source.into();
    let answers = |list: &str| -> Vec<Value> {
        let answers = list.split(" ; ").filter(|answer| !answer.is_empty());
        answers.map(Value::from).collect()
    };
    let mut faults = Vec::new();
    for answer in answers(borne_out) {
        let missing = unsourced(&source, &answer);
        if !missing.is_empty() || unsourced(&Value::Null, &answer).is_empty() {
            faults.push(format!("{answer} lacks {missing:?}"));
        }
    }
    for answer in answers(invented) {
        if unsourced(&source, &answer).is_empty() {
            faults.push(format!("{answer} passed"));
        }
    }
    assert!(faults.is_empty(), "with {source}: {faults:#?}");
}

#[test]
fn a_number_may_be_spelled_in_any_way() {
    check(
        39.5,
        "39.5 ; 39,50 € ; $39.50. ; 共39.5元 ; ３９．５０ ; USD39.50 ; **39.50** ; 39块5 ; \
         三十九块五 ; 三十九点五元 ; ٣٩.٥",
        "39 ; 395 ; 39.55 ; 139.5 ; 50 ; 3,950 ; 39,500 ; 39.500 € ; 三十九元",
    );
    check(
        1234.5,
        "1,234.50 ; 1.234,50 ; 1 234,50 ; 1\u{202f}234,50 € ; 1'234.5 ; 1234,5 ; １，２３４．５",
        "1,234 ; 234.50 ; 1.2345",
    );
    check(
        1200,
        "1,200 ; 1.200 € ; 1.2k ; 一千二百元 ; 一千二元",
        "1.2",
    );
    check(1.2, "1.20 ; 1,2", "1,200 ; 1.200 €");
    check(12000, "1.2万 ; 12 thousand ; 一万二千元", "12");
    check(-12, "fell by 12 ; -12", "1.2");
    check(0.1 + 0.2, "0.30", "0.31");
    check("Refund 12,50 €", "12.5", "12 ; 50");
    check("1 234,50", "1234.5", "234.5 ; 1");
    check(
        "1,2,3 and 49，7天",
        "1 ; 2 ; 3 ; 49 ; 7 days",
        "1.2 ; 2.3 ; 49.7",
    );
    check("monday 100 200", "100 ; 200", "300");
    check("5kg at 2x", "5 kg ; 2", "6kg");
}

#[test]
fn a_percentage_may_be_a_share() {
    check(
        0.15,
        "15% ; 15 % ; 百分之十五 ; fifteen percent",
        "15 ; 1.5%",
    );
    check("15% off", "15 Prozent ; 百分之15", "15 days ; $15");
}

#[test]
fn a_date_may_be_spelled_in_any_of_the_languages() {
    check(
        "2026-12-31",
        "2026年12月31日 ; 12月31日 ; 12 月 31 号送达 ; 十二月三十一日 ; 二〇二六年十二月三十一日 ; \
         31 December ; Dec. 31st ; December 31, 2026 ; the 31st of December ; 31.12.2026 ; \
         31.12.26 ; 12/31/2026 ; 31/12 ; 2026/12/31 ; 31-Dec-2026 ; 31 de diciembre de 2026 ; \
         le 31 décembre ; am 31. Dezember 2026 ; am 31.12. ; 31 de dezembro ; il 31 dicembre ; \
         December 2026 ; on the 31st. ; 31号 ; 31日に ; in 2026 ; 2026年 ; ２０２６－１２－３１",
        "2026-12-30 ; 30 December ; 31 January ; December 31, 2027 ; 11月31日 ; 2027年12月31日 ; \
         on the 30th. ; January 2026 ; 12/30",
    );
    check(
        "2027-01-02",
        "01/02/2027 ; 02/01/2027 ; 2.1.2027 ; Jan 2 ; 2 janvier",
        "1.2.2027 ; 1er février ; 2 May",
    );
    check("by Dec 31", "2026-12-31", "2026-12-30");
    check(json!({"2026-12-01": 7}), "1 December ; 1er décembre", "");
    check(
        json!([2, 5, 20]),
        "2 out of 5 ; Orders over 20 may wait",
        "",
    );
}

#[test]
fn a_time_may_be_on_either_clock() {
    check(
        "2026-12-31T15:30:07.250+08:00",
        "15:30 ; 3:30 PM ; 3.30 p.m. ; 15h30 ; 15.30 Uhr ; 下午3点半 ; 下午三点三十分 ; 15時30分 ; \
         下午3:30 ; Dec 31 at 3:30pm",
        "3:30 am ; 15:00 ; 8:00 ; 上午3点半 ; 15 ; 30 minutes ; 7.25 ; 8",
    );
    check(
        "9:00-21:00",
        "9am-9pm ; 早上九点到晚上九点 ; de 9h à 21h ; 9 o'clock ; 9 Uhr",
        "10 am ; 9 days ; $21",
    );
    check("until 24:00", "晚上12点 ; 12 am", "下午12点");
}

#[test]
fn an_id_may_lose_its_hyphen_or_its_case() {
    check(
        "A-1001",
        "A1001 ; a-1001. ; 订单A-1001已发货 ; Ａ－１００１ ; A‑1001 ; A 1001 ; order 1001 ; #1001 ; \
         订单1001",
        "A-1002 ; B-1001 ; A-100 ; A-10011 ; order 100",
    );
    check(
        "SF1400001001",
        "SF 1400001001 ; ending in 1001",
        "SF1400001009",
    );
    check("400-820-8820", "4008208820", "400-820-8821 ; 820");
    check("007 of v1.2.3", "007", "7");
    let long = "9".repeat(60);
    check(long.as_str(), &long, &"9".repeat(61));
}

#[test]
fn a_part_of_another_value_bears_out_no_sum() {
    check(
        json!([
            "2026-12-31",
            "A-1001",
            "10:45",
            "https://a.example/77",
            "1001-2002"
        ]),
        "",
        "You paid 12. ; $12 ; 31元 ; 31.12. ; You paid 2026. ; 12 days ; You paid 1001. ; \
         order 1001 euros ; 45 ; 77 ; 2002 ; 12 orders",
    );
}

#[test]
fn a_link_must_be_the_same_page_or_its_site() {
    check(
        "见https://Shop.example.com/help/Returns#top。Write to help@example.com, or see \
         http://t.example/?no=SF-12.",
        "[here](https://shop.example.com/help/Returns) ; 请看shop.example.com/help/Returns/。 ; \
         www.shop.example.com ; **https://shop.example.com**. ; HELP@example.com ; SF12",
        "https://shop.example.com/help/returns ; https://shop.example.com/refunds ; example.com ; \
         https://shop.example.com.other.example ; https://shop.example.com@other.example/ ; \
         sales@example.com ; https://例子.example ; OTHER.EXAMPLE",
    );
}

#[test]
fn a_period_or_a_sum_may_be_in_words() {
    check(
        "within 30 days",
        "三十天内 ; 三十日以内 ; thirty days ; a thirty-day window ; a 30-day window ; 30天 ; \
         30 calendar days ; treinta días ; trente jours ; dreißig Tagen ; trinta dias ; \
         trenta giorni",
        "十四天 ; sixty days ; thirty-one days ; quatre-vingt-dix jours ; einunddreißig Tage ; \
         30 months ; 30 € ; thirty dollars ; within a week ; un año",
    );
    check(
        "2 to 4 working days, and 24 months",
        "2-4 business days ; two to four days ; 二到四个工作日 ; 2至4天 ; 48 hours ; 两年 ; 2 years",
        "three to four days ; 三四天 ; $2 ; 3-4 days ; 一年",
    );
    check("a hundred and twenty dollars", "$120", "$20");
    check("退我一百五十块，或一百零五元", "150.00 ; 105", "100 ; 50");
    check("locked for an hour", "1 hour ; 60分钟", "2 hours");
    check("每件6元一个", "6", "6.1");
}

#[test]
fn a_count_of_rows_bears_out_a_count_only() {
    check(
        json!([{}, {}, {}, {}, {}]),
        "your 5 orders ; 您有5个订单 ; 5件のご注文 ; 5 commandes",
        "your 4 orders ; $5 ; 5 days ; You paid 5. ; 5 for the lamp ; 5元 ; on the 5th.",
    );
}

#[test]
fn figures_of_speech_and_numbering_state_nothing() {
    for text in [
        "One moment, please. Give me one minute. No one has the other one.",
        "请稍等一下，我们一起看看，有一点问题，十分抱歉，万一不行千万别急。",
        "祝您度过美好的一天！这两天、第二天、星期三天气都好，一块去，选一个日期。",
        "Have a nice day. It ships in a day or so, twice a year. Un buen día. Einen Tag noch.",
        "O dia de hoje, e o resto dos dias.",
        "1. Kettle\n2. Lamp\n  3) Scarf\n**4.** Case",
        "您的订单：1、水壶；2、台灯",
        "Either: (1) wait, or (2) return it. Step 3 is on your 2nd order.",
        "| 1 | kettle |\n| 2 | lamp |",
        "It has shipped.It is on its way, e.g. by air.",
    ] {
        assert_eq!(unsourced(&Value::Null, &text.into()), [""; 0], "{text}");
    }
    check(
        Value::Null,
        "",
        "45. That is the price. ; It costs 1. Thanks ; 1.5 kg",
    );
}

#[test]
fn each_value_is_named_once_and_as_it_was_written() {
    let answer = "A-9: 45,00 €, again 45,00 €, by Dec. 30th or in Thirty days, see x.example/a.";
    assert_eq!(
        unsourced(&Value::Null, &answer.into()),
        ["A-9", "45,00 €", "Dec. 30th", "Thirty days", "x.example/a"]
    );
}

#[test]
fn json_states_its_keys_and_values() {
    let answer = json!({"A-2": [{"paid": 39.5, "due": 2, "order_count": 2, "on": "2 May"}]});
    assert_eq!(
        unsourced(&json!([39.5, true]), &answer),
        ["A-2", "2", "2 May"]
    );
}

/// Each of these would take hours if a reader went over the rest of the text at every step.
#[test]
fn a_long_run_of_any_pattern_is_read_to_its_end() {
    let claims = Claims::of(&"4711 days".into());
    for pattern in [
        "1",
        "1,",
        "1.",
        "1-",
        "111 ",
        "a-",
        "a.",
        "a@",
        " ",
        "一",
        "十",
        "点一",
        "one days ",
        "é",
    ] {
        let text = pattern.repeat(100_000 / pattern.len()) + "\n4711";
        assert_eq!(claims.in_text(&text), claims.all(), "{pattern}");
    }
}

#[test]
fn any_text_bears_itself_out() {
    let pieces: Vec<&str> =
        "1|20|300|2026|0|.|,|-|:|/| | |\n|a|A|é|İ|h|pm|May|dec|de|one|days|€|%|\
                             年|月|日|点|三|十|两|块|到|１|，|://|@|x.com|(|)|st"
            .split('|')
            .collect();
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..5_000 {
        let chosen = (0..8).map(|_| pieces[random.usize(..pieces.len())]);
        let text = Value::from(chosen.collect::<String>());
        assert_eq!(unsourced(&text, &text), [""; 0], "{text}");
    }
}
