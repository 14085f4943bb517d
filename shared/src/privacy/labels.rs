//! What the words beside a number say that it is.
//!
//! An order number can have the very form of a card or a phone number, and a local phone number
//! has no form at all. Only the writer's own label, or a result's key, tells them apart.

use std::sync::LazyLock;

use regex::Regex;

/// A label is looked for within so many bytes before its number.
const REACH_BYTES: usize = 64;

/// What may stand between any label and its number, as in `order no.: ` or `"order_id":"`.
const LINK: &str =
    r#"[\s"'\\:=\#/_(\[-]|numbers?|num|no\.?|nr\.?|id|code|is|was|are|编号|号码|[号码是为就]"#;

/// What may also stand between the label of a card or a phone and its number.
const LOOSE_LINK: &str = "[,.]|me|us|him|her|on|at|to|s|改成|改为|换成|[我的到打]";

/// What a number is said to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Label {
    /// It belongs to the shop's business, as an order number or a sum does.
    Business,
    Card,
    Phone,
    /// It is an id, of a person or of anything else.
    Id,
}

/// Each label with its words. The first that fits counts, so a gift card is no card.
static BEFORE: LazyLock<[(Label, Regex); 4]> = LazyLock::new(|| {
    let business = ending_in(
        "orders?|tracking|track|parcel|package|shipment|waybill|awb|invoice|receipt|ticket|case\
         |ref|reference|confirmation|booking|transaction|rma|return|serial|sn|imei|sku|item|barcode\
         |ean|isbn|coupon|voucher|gift.?card|amount|total|sum|price|usd|eur|gbp|cny|rmb\
         |fedex|ups|usps|dhl",
        "单|快递|物流|包裹|发票|流水|交易|序列|串号|货号|条码|条形码|编号|券|礼品卡|金额|合计|[$€£¥￥]",
        LINK,
    );
    let loose = format!("{LINK}|{LOOSE_LINK}");
    let card = ending_in("cards?|cc|pan|visa|mastercard|amex|maestro", "卡", &loose);
    let phone = ending_in(
        "(?:tele|cell)?phone|tel|mobile|mob|cell|landline|fax|whatsapp|sms|call|text|ring|reach\
         |contact|(?:my|new).number",
        "电话|手机|座机|传真|联系方式|联系|拨打|致电",
        &loose,
    );
    let id = ending_in("id", "身份证", LINK);
    [
        (Label::Business, business),
        (Label::Card, card),
        (Label::Phone, phone),
        (Label::Id, id),
    ]
});

/// A unit of money, or the words with which people name a number after they have written it.
static BUSINESS_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "^ ?(?:[元块万€%]|(?:usd|eur|gbp|cny|rmb|yuan|dollars|euros)(?:[^a-z]|$)\
         |is (?:my|the) (?:order|tracking)|(?:这[个笔]?|是我?的?)(?:订单|单|快递|运单|包裹))",
    )
});

/// What stands between the numbers of a list.
static LIST_GAP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^(?:[\s,、&/"\#]|and|or|和|跟|还有){1,8}$"#));

/// Compiles one of this module's patterns.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the patterns are fixed, and the tests use each")
}

/// A pattern for a text that ends in one of these words or signs, and then in any links.
fn ending_in(words: &str, signs: &str, link: &str) -> Regex {
    pattern(&format!("(?:(?:^|[^a-z])(?:{words})|{signs})(?:{link})*$"))
}

/// The label of a number that follows this text.
pub(super) fn before(text: &str) -> Option<Label> {
    let near = &text[text.ceil_char_boundary(text.len().saturating_sub(REACH_BYTES))..];
    let (label, _) = BEFORE.iter().find(|(_, words)| words.is_match(near))?;
    Some(*label)
}

/// Whether the text after a number makes it one of the shop's business.
pub(super) fn is_business_after(text: &str) -> bool {
    BUSINESS_AFTER.is_match(text)
}

/// Whether two numbers with this text between them are a list, which one label covers.
pub(super) fn is_list_gap(text: &str) -> bool {
    LIST_GAP.is_match(text)
}
