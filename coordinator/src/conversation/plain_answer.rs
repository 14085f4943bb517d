//! Reads a reply that says yes or no, and nothing else but courtesy.
//!
//! A yes moves money, so the whole reply must be made of the phrases here. Any other word, a
//! number or a question mark leaves it to the workers, and so does a yes beside a no. A word that
//! can mean either, as "cancel" does to a cancellation, is in no list.
//!
//! Each list has a line or two for each language. Case, accents and width do not count.

use reach_shared::journal::event::Choice;
use reach_shared::text;

const YES: &str = "\
    yes|yeah|yep|yup|ok|okay|sure|confirm|confirmed|i confirm|i agree|agreed|correct|\
    that's correct|that's right|thats right|go ahead|do it|please do|proceed|of course|absolutely|alright|\
    all right|sounds good|\
    是|是的|好|好的|好啊|好呀|对|对的|對|對的|可以|可以的|行|确认|確認|确定|確定|我确认|我確認|同意|\
    我同意|没问题|沒問題|没错|沒錯|\
    si|claro|claro que si|vale|de acuerdo|confirmo|lo confirmo|confirmado|adelante|correcto|\
    por supuesto|esta bien|\
    oui|ouais|d'accord|daccord|je confirme|bien sur|allez y|c'est bien ca|tout a fait|\
    ja|jawohl|einverstanden|in ordnung|ich bestatige|bestatigt|genau|richtig|\
    sim|claro que sim|pode|pode ser|correto|com certeza|esta bem|de acordo|isso mesmo|eu confirmo|\
    certo|va bene|confermo|lo confermo|d'accordo|certamente|esatto|proceda|procedi|\
    はい|ええ|うん|了解です|了解しました|承知しました|okです|オッケー|それでお願いします|\
    👍|👌|✅";

const NO: &str = "\
    no|nope|nah|no way|i don't confirm|i do not confirm|\
    否|不|不是|不要|不要了|不用|不用了|不同意|不行|不对|不對|不了|不需要|\
    claro que no|\
    non|pas d'accord|\
    nein|nee|lieber nicht|bitte nicht|\
    nao|claro que nao|\
    いいえ|いえ|いや|\
    👎|❌";

/// These decide nothing, and may stand beside a yes or a no.
const COURTESY: &str = "\
    please|pls|plz|thanks|thank you|thx|ty|many thanks|thanks a lot|thanks so much|\
    thank you very much|thank you so much|cheers|great|perfect|\
    谢谢|謝謝|谢谢你|謝謝你|谢谢您|謝謝您|谢谢啦|多谢|多謝|感谢|感謝|麻烦了|麻烦你了|麻烦您了|\
    麻煩了|辛苦了|嗯|\
    por favor|porfa|gracias|muchas gracias|perfecto|\
    merci|merci beaucoup|merci bien|s'il vous plait|s'il te plait|svp|stp|parfait|\
    bitte|gern|gerne|danke|danke schon|dankeschon|danke sehr|vielen dank|perfekt|\
    obrigado|obrigada|muito obrigado|muito obrigada|valeu|perfeito|\
    per favore|per piacere|grazie|grazie mille|perfetto|\
    お願いします|おねがいします|お願いいたします|お願い致します|よろしく|宜しく|ありがとう|\
    ありがとうございます|どうも|大丈夫です|結構です|\
    🙏|😊|🙂|:)";

/// These say nothing. A question mark is not among them.
const PUNCTUATION: &str = ".,!¡;、。~〜-–—\"“”„«»「」";

/// No plain answer is longer, so a longer message need not be read.
const MOST_BYTES: usize = 300;

#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Yes,
    No,
    Courtesy,
}

/// What a message decides, if it is nothing but a yes or a no.
pub(crate) fn plain_answer(message: &str) -> Option<Choice> {
    if message.len() > MOST_BYTES {
        return None;
    }
    let said = normalised(message);
    let meanings = match said.as_str() {
        // Beside other words a letter is no answer: "y" is also Spanish for "and".
        "y" => vec![Meaning::Yes],
        "n" => vec![Meaning::No],
        _ => meanings(&said)?,
    };
    let says_yes = meanings.contains(&Meaning::Yes);
    let says_no = meanings.contains(&Meaning::No);
    if says_yes == says_no {
        return None;
    }
    Some(customers_choice(says_yes))
}

/// What a customer's yes or no does to a draft.
pub(crate) fn customers_choice(is_yes: bool) -> Choice {
    if is_yes {
        return Choice::Approved { args: None };
    }
    Choice::Rejected {
        reason: "the customer said no".into(),
    }
}

/// A message as the lists spell it, with one space for any run of punctuation.
fn normalised(message: &str) -> String {
    let folded = text::fold(message).replace('’', "'");
    let is_separator = |c: char| {
        // An emoji may be followed by its skin tone, or by a mark that asks for colour.
        let styles_an_emoji = matches!(c, '\u{1f3fb}'..='\u{1f3ff}' | '\u{fe0f}');
        c.is_whitespace() || PUNCTUATION.contains(c) || styles_an_emoji
    };
    let mut words: Vec<&str> = folded.split(is_separator).collect();
    words.retain(|word| !word.is_empty());
    words.join(" ")
}

/// The meaning of each phrase in turn, or `None` if anything else is said.
fn meanings(mut said: &str) -> Option<Vec<Meaning>> {
    let mut meanings = Vec::new();
    while !said.is_empty() {
        let (length, meaning) = longest_phrase(said)?;
        meanings.push(meaning);
        said = said[length..].trim_start();
    }
    Some(meanings)
}

/// The length and the meaning of the longest phrase with which a text begins.
fn longest_phrase(said: &str) -> Option<(usize, Meaning)> {
    let is_letter = |c: char| c.is_ascii_alphanumeric();
    let mut found = Vec::new();
    for (list, meaning) in [
        (YES, Meaning::Yes),
        (NO, Meaning::No),
        (COURTESY, Meaning::Courtesy),
    ] {
        for phrase in list.split('|') {
            if let Some(rest) = said.strip_prefix(phrase)
                && !(phrase.ends_with(is_letter) && rest.starts_with(is_letter))
            {
                found.push((phrase.len(), meaning));
            }
        }
    }
    found.into_iter().max_by_key(|(length, _)| *length)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_yes_with_nothing_but_courtesy_approves() {
        let replies = "Y|Yes, I confirm. Thanks!|ja bitte|Oui, merci|oui s’il vous plaît|好的，谢谢|\
            好的谢谢| 确认。|はい、お願いします|「はい」|ＹＥＳ！|ｏｋ|👍|👍🏽|¡Sí, por favor!|Sì, grazie|\
            Sim, obrigada|Ja, ich bestätige|yes 🙏";
        for reply in replies.split('|') {
            let approved = Some(Choice::Approved { args: None });
            assert_eq!(plain_answer(reply), approved, "{reply}");
        }
    }

    #[test]
    fn a_no_with_nothing_but_courtesy_rejects() {
        let replies = "n|No thanks.|不要|不用了，谢谢|不是|nein danke|Non merci|Não, obrigado|\
            no, gracias|いいえ、結構です|👎|claro que no";
        for reply in replies.split('|') {
            let is_no = matches!(plain_answer(reply), Some(Choice::Rejected { .. }));
            assert!(is_no, "{reply}");
        }
    }

    #[test]
    fn anything_else_decides_nothing() {
        let replies = "|!|yes?|是？|¿sí|yes but only 10|yes 10|yesterday|thanks|merci|bitte|谢谢|\
            お願いします|結構です|Cancel|取消|yes, cancel|no, cancel|yes no|no problem|not ok|不确认|\
            不可以|好不好|是吗|对不起|確認します|了解|ja, aber|sino|y gracias|si possible|👍👎|yes 🤔|\
            No, I confirm|No. Confirmo|No, de acuerdo|不，是|不，对|não, pode|d'accord pas";
        for reply in replies.split('|') {
            assert_eq!(plain_answer(reply), None, "{reply}");
        }
    }

    #[test]
    fn every_phrase_is_spelt_as_a_message_is_read() {
        for phrase in [YES, NO, COURTESY].iter().flat_map(|list| list.split('|')) {
            assert!(!phrase.is_empty());
            assert_eq!(normalised(phrase), phrase);
        }
    }
}
