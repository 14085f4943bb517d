//! The words around a number that say what it is, in each of the languages.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::cursor::{Cursor, is_letter};
use super::value::Unit;

/// The most characters that an entry in Chinese or Japanese has.
const LONGEST_SIGN: usize = 5;

/// Words and signs, each with its meaning.
pub(super) struct Words<T = ()>(HashMap<&'static str, T>);

impl Words {
    fn plain(list: &'static str) -> Self {
        Self::new(&[((), list)])
    }
}

impl<T: Copy> Words<T> {
    fn new(lists: &[(T, &'static str)]) -> Self {
        let mut meanings = HashMap::new();
        for (meaning, list) in lists {
            meanings.extend(list.split_whitespace().map(|word| (word, *meaning)));
        }
        Self(meanings)
    }

    pub(super) fn get(&self, word: &str) -> Option<T> {
        self.0.get(word).copied()
    }

    /// Moves past the entry that comes next after any spaces, if one does.
    pub(super) fn take(&self, cursor: &mut Cursor<'_>) -> Option<T> {
        cursor.attempt(|ahead| {
            ahead.skip_spaces();
            let first = ahead.peek()?;
            if is_letter(first) {
                return self.get(ahead.word());
            }
            // Chinese has no spaces, so the longest entry that fits is the word.
            let rest = ahead.rest();
            let most = if first.is_ascii() { 1 } else { LONGEST_SIGN };
            let ends = rest.char_indices().map(|(at, c)| at + c.len_utf8());
            let fitting = ends
                .take(most)
                .filter(|end| self.0.contains_key(&rest[..*end]));
            let end = fitting.last()?;
            ahead.advance(end);
            self.get(&rest[..end])
        })
    }

    /// Whether one of the entries comes next.
    pub(super) fn follow(&self, mut cursor: Cursor<'_>) -> bool {
        self.take(&mut cursor).is_some()
    }

    /// Finds the entry with which a text ends, and returns its meaning and the text before it.
    pub(super) fn split_end<'a>(&self, text: &'a str) -> Option<(&'a str, T)> {
        let text = text.trim_end_matches(' ');
        let start = text.trim_end_matches(is_letter);
        if start.len() < text.len() {
            return Some((start, self.get(&text[start.len()..])?));
        }
        let starts = text.char_indices().rev().take(LONGEST_SIGN);
        let fitting = starts.filter_map(|(at, _)| Some((&text[..at], self.get(&text[at..])?)));
        fitting.last()
    }

    /// Whether a text ends with one of the entries.
    pub(super) fn end(&self, text: &str) -> bool {
        self.split_end(text).is_some()
    }
}

/// `None` marks a word that only begins like a unit.
pub(super) static UNITS: LazyLock<Words<Option<Unit>>> = LazyLock::new(|| {
    Words::new(&[
        (
            Some(Unit::Minute),
            "min mins minute minutes minuto minutos minuti minuten 分钟 分鐘 分間",
        ),
        (
            Some(Unit::Hour),
            "h hr hrs hour hours hora horas heure heures stunde stunden ora ore 小时 小時 時間",
        ),
        (
            Some(Unit::Day),
            "day days workday workdays weekdays día días dia dias jour jours tag tage tagen werktag \
             werktage werktagen arbeitstag arbeitstage arbeitstagen kalendertage kalendertagen \
             giorno giorni 天 日 工作日 工作天 自然日 営業日 日間",
        ),
        (
            Some(Unit::Week),
            "week weeks semana semanas semaine semaines woche wochen settimana settimane \
             周 週 星期 礼拜 週間",
        ),
        (
            Some(Unit::Month),
            "month months mes meses mês mois monat monate monaten mese mesi 月",
        ),
        (
            Some(Unit::Year),
            "year years año años ano anos ans année années jahr jahre jahren anno anni 年",
        ),
        (
            Some(Unit::Money),
            "$ € £ ¥ ￥ usd eur gbp cny rmb jpy brl chf cad aud dollar dollars buck bucks dólar \
             dólares dollaro dollari euro euros yuan yen pound pounds reais pesos francs franken \
             元 块 块钱 美元 美金 欧元 英镑 日元 港币 人民币 円 ドル ユーロ",
        ),
        (
            Some(Unit::Percent),
            "% percent prozent pourcent percento パーセント",
        ),
        (None, "周末 週末 月饼 天气 元素 年轻 年级 日期 日本"),
    ])
});

/// What may stand between a number and its unit.
pub(super) static FILLERS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain("- business working calendar full more extra us 个 個 か ヶ カ ヵ ケ")
});

pub(super) static CURRENCIES_IN_FRONT: LazyLock<Words> =
    LazyLock::new(|| Words::plain("$ € £ ¥ ￥ usd eur gbp cny rmb jpy brl chf cad aud 人民币"));

/// Measures that may be written against their number, which does not make an id of it.
pub(super) static MEASURES: LazyLock<Words> = LazyLock::new(|| {
    Words::plain("x g kg mg lb lbs oz mm cm m km l ml cl w kw v mah kb mb gb tb s ms pcs")
});

pub(super) static MAGNITUDES: LazyLock<Words<u64>> = LazyLock::new(|| {
    Words::new(&[
        (1_000, "k thousand mil tausend mila 千"),
        (10_000, "万 萬"),
        (
            1_000_000,
            "million millions millón millones millionen milhão milhões milione milioni 百万",
        ),
        (10_000_000, "千万"),
        (100_000_000, "亿 億"),
        (1_000_000_000, "billion milliard milliards milliarden"),
        (1, "千克 千米 千瓦"),
    ])
});

/// What joins the two numbers of a range, which share the unit of the second.
pub(super) static RANGES: LazyLock<Words> =
    LazyLock::new(|| Words::plain("- ~ 〜 to or and a à ou et y o e bis oder und 到 至 或 から"));

pub(super) static ORDINAL_ENDINGS: LazyLock<Words> =
    LazyLock::new(|| Words::plain("st nd rd th er re ère e ème º ª"));

/// A number before one of these counts nothing, as in "5 for the lamp".
pub(super) static NOT_NOUNS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain(
        "a after and as at back because but by each for from has if in is of off on only or per \
         plus so that the to total via was which will with al con de del el en es la para por y \
         à au avec du est et le ou pour sur am an auf aus bei für im ist mit oder und von zu \
         zurück ao com da do e em na no pela pelo di il nel su è",
    )
});

/// The words with which Chinese and Japanese count things.
pub(super) static COUNTERS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain("个 個 笔 筆 件 条 條 单 單 张 项 份 次 位 名 篇 种 行 款 样 つ 本")
});

/// A number after one of these may be the end of an id.
pub(super) static ID_LABELS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain(
        "# ° order orders number no nr nº ticket ending ends pedido número commande numéro \
         bestellung nummer ordine numero 订单 訂單 单号 尾号 编号 注文 番号",
    )
});

/// A number after one of these only numbers a part of the text.
pub(super) static STEP_LABELS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain("step option paso étape schritt passo 第 步骤 选项 手順 ステップ")
});

pub(super) static YEAR_LEADS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain("in since until during year en desde depuis im jahr seit em nel dal")
});

pub(super) static DAY_LEADS: LazyLock<Words> =
    LazyLock::new(|| Words::plain("am den dem vom zum le el día dia il"));

/// What stands between the day, the month and the year.
pub(super) static DATE_JOINERS: LazyLock<Words> = LazyLock::new(|| Words::plain("- of the de del"));

pub(super) static MONTHS: LazyLock<Words<u32>> = LazyLock::new(|| {
    Words::new(&[
        (
            1,
            "january jan enero ene janvier janv januar jänner janeiro gennaio gen",
        ),
        (
            2,
            "february feb febrero février févr fév februar fevereiro fev febbraio",
        ),
        (3, "march mar marzo mars märz mär março"),
        (4, "april apr abril abr avril avr aprile"),
        (5, "may mayo mai maio maggio mag"),
        (6, "june jun junio juin juni junho giugno giu"),
        (7, "july jul julio juillet juil juli julho luglio lug"),
        (8, "august aug agosto ago août"),
        (
            9,
            "september sep sept septiembre septembre setembro settembre set",
        ),
        (
            10,
            "october oct octubre octobre oktober okt outubro out ottobre ott",
        ),
        (11, "november nov noviembre novembre novembro"),
        (
            12,
            "december dec diciembre dic décembre déc dezember dez dezembro dicembre",
        ),
    ])
});

/// Names of months that are also everyday words, as in "2 out of 5".
pub(super) static DOUBTFUL_MONTHS: LazyLock<Words> =
    LazyLock::new(|| Words::plain("may gen mag ago set out"));

/// Stands among the halves of the day for the evening, whose twelve o'clock is midnight.
pub(super) const NIGHT: u32 = 24;

/// The hours to add to a time on a 12-hour clock, by the words before it.
pub(super) static HALVES_OF_THE_DAY: LazyLock<Words<u32>> = LazyLock::new(|| {
    Words::new(&[
        (0, "上午 早上 早晨 早 凌晨 午前 朝"),
        (12, "下午 傍晚 午後"),
        (NIGHT, "晚上 晚 夜"),
    ])
});

/// These mean "one" or merely "a".
pub(super) static ARTICLES: LazyLock<Words> =
    LazyLock::new(|| Words::plain("a an un una uno une um uma ein eine einen einem einer eines"));

/// After these a numeral states no amount, as in "twice a year", "这两天" and "美好的一天".
pub(super) static VAGUE_LEADS: LazyLock<Words> = LazyLock::new(|| {
    Words::plain(
        "once twice times half 第 这 這 那 哪 每 某 同 几 幾 数 星期 礼拜 美好的 愉快的 良い よい な",
    )
});
