//! Every text that the runtime itself says to a customer, in each language that it speaks.
//!
//! A phrase that ends in a colon goes before a tool's `summary`. That is a noun phrase of any
//! gender and number, so nothing in such a phrase may have to agree with it.

use reach_shared::journal::state::Ledger;
use reach_shared::language::Language;

/// One thing to say.
pub(crate) struct Phrase {
    en: &'static str,
    zh: &'static str,
    es: &'static str,
    fr: &'static str,
    de: &'static str,
    pt: &'static str,
    it: &'static str,
    ja: &'static str,
}

impl Phrase {
    /// The text for a run's customer: in their language, or else the shop's, or else English.
    pub(crate) fn to(&self, ledger: &Ledger) -> &'static str {
        self.in_first_of(ledger.locale.languages_for(ledger.language()))
    }

    /// The text in the first of these languages that the runtime speaks.
    pub(crate) fn in_first_of(&self, languages: [Language; 3]) -> &'static str {
        let mut texts = languages.into_iter().filter_map(|one| self.text_in(one));
        texts.next().unwrap_or(self.en)
    }

    /// The text in one language, if the runtime speaks that.
    pub(crate) fn text_in(&self, language: Language) -> Option<&'static str> {
        match language.tag() {
            "en" => Some(self.en),
            "zh" => Some(self.zh),
            "es" => Some(self.es),
            "fr" => Some(self.fr),
            "de" => Some(self.de),
            "pt" => Some(self.pt),
            "it" => Some(self.it),
            "ja" => Some(self.ja),
            _ => None,
        }
    }
}

pub(crate) const WAITING: Phrase = Phrase {
    en: "A colleague needs to confirm your request first. We will get back to you.",
    zh: "您的请求需要人工确认，确认后我们会尽快回复您。",
    es: "Nuestro equipo debe confirmar primero su solicitud. Le responderemos lo antes posible.",
    fr: "Notre équipe doit d’abord valider votre demande. Nous reviendrons vers vous au plus vite.",
    de: "Unser Team muss Ihre Anfrage zunächst bestätigen. Wir melden uns bei Ihnen.",
    pt: "A nossa equipe precisa confirmar a sua solicitação primeiro. Responderemos em breve.",
    it: "Il nostro team deve prima confermare la sua richiesta. Le risponderemo al più presto.",
    ja: "ご依頼の内容を担当者が確認いたします。確認でき次第、ご連絡いたします。",
};

pub(crate) const ESCALATED: Phrase = Phrase {
    en: "I have passed your request to a colleague, who will get back to you.",
    zh: "您的请求已转交人工客服，我们会尽快回复您。",
    es: "He pasado su solicitud a una persona de nuestro equipo, que le responderá en breve.",
    fr: "J’ai transmis votre demande à un membre de notre équipe, qui reviendra vers vous.",
    de: "Ich habe Ihre Anfrage an unser Team weitergeleitet. Wir melden uns bei Ihnen.",
    pt: "Encaminhei a sua solicitação a um atendente, que responderá em breve.",
    it: "Ho inoltrato la sua richiesta a un operatore, che le risponderà al più presto.",
    ja: "ご依頼を担当者に引き継ぎました。担当者より改めてご連絡いたします。",
};

pub(crate) const FAILED: Phrase = Phrase {
    en: "Sorry, something went wrong on our side, and I could not finish your request.",
    zh: "抱歉，系统出现问题，未能处理完您的请求。",
    es: "Lo siento, hemos tenido un problema y no he podido completar su solicitud.",
    fr: "Toutes nos excuses, un problème de notre côté m’a empêché de finaliser votre demande.",
    de: "Leider ist bei uns ein Fehler aufgetreten, und ich konnte Ihre Anfrage nicht abschließen.",
    pt: "Desculpe, ocorreu um problema do nosso lado e não consegui concluir a sua solicitação.",
    it: "Mi dispiace, abbiamo avuto un problema e non ho potuto completare la sua richiesta.",
    ja: "申し訳ございません。システムに問題が発生し、ご依頼を完了できませんでした。",
};

pub(crate) const INCOMPLETE: Phrase = Phrase {
    en: "Sorry, I could not finish your request.",
    zh: "抱歉，我未能处理完您的请求。",
    es: "Lo siento, no he podido completar su solicitud.",
    fr: "Toutes nos excuses, je n’ai pas pu finaliser votre demande.",
    de: "Leider konnte ich Ihre Anfrage nicht abschließen.",
    pt: "Desculpe, não consegui concluir a sua solicitação.",
    it: "Mi dispiace, non ho potuto completare la sua richiesta.",
    ja: "申し訳ございません。ご依頼を完了できませんでした。",
};

/// Goes before the premises that an unfinished Ralph task has accepted.
pub(crate) const FOUND: Phrase = Phrase {
    en: "Found so far:",
    zh: "目前已查明：",
    es: "Comprobado hasta ahora:",
    fr: "Établi jusqu’ici :",
    de: "Bisher festgestellt:",
    pt: "Confirmado até agora:",
    it: "Accertato finora:",
    ja: "これまでに確認できたこと：",
};

/// Goes before those that it has rejected.
pub(crate) const RULED_OUT: Phrase = Phrase {
    en: "Ruled out:",
    zh: "已排除：",
    es: "Descartado:",
    fr: "Écarté :",
    de: "Ausgeschlossen:",
    pt: "Descartado:",
    it: "Escluso:",
    ja: "該当しなかったこと：",
};

/// Goes before the others.
pub(crate) const STILL_OPEN: Phrase = Phrase {
    en: "Still open:",
    zh: "尚待查明：",
    es: "Pendiente de comprobar:",
    fr: "Reste à vérifier :",
    de: "Noch offen:",
    pt: "Ainda por verificar:",
    it: "Ancora da verificare:",
    ja: "未確認のこと：",
};

pub(crate) const CANCELLED: Phrase = Phrase {
    en: "Your request was cancelled.",
    zh: "您的请求已取消。",
    es: "Su solicitud se ha cancelado.",
    fr: "Votre demande a été annulée.",
    de: "Ihre Anfrage wurde abgebrochen.",
    pt: "A sua solicitação foi cancelada.",
    it: "La sua richiesta è stata annullata.",
    ja: "ご依頼は取り消されました。",
};

/// Goes before a write that was made.
pub(crate) const MADE: Phrase = Phrase {
    en: "Done: ",
    zh: "已办理：",
    es: "Hemos tramitado: ",
    fr: "Nous avons effectué : ",
    de: "Erledigt: ",
    pt: "Concluímos: ",
    it: "Abbiamo effettuato: ",
    ja: "お手続きが完了しました：",
};

/// Goes before a write that was not made.
pub(crate) const NOT_MADE: Phrase = Phrase {
    en: "Not done: ",
    zh: "未办理：",
    es: "No hemos tramitado: ",
    fr: "Nous n’avons pas effectué : ",
    de: "Nicht ausgeführt: ",
    pt: "Não realizamos: ",
    it: "Non abbiamo effettuato: ",
    ja: "次のお手続きは行っておりません：",
};

/// Goes before a write that may or may not have been made.
pub(crate) const DOUBTFUL: Phrase = Phrase {
    en: "Could not be confirmed: ",
    zh: "未能确认是否已办理：",
    es: "No hemos podido comprobar si se ha tramitado lo siguiente: ",
    fr: "Nous n’avons pas pu vérifier si cette opération a abouti : ",
    de: "Wir konnten nicht feststellen, ob Folgendes ausgeführt wurde: ",
    pt: "Não conseguimos verificar se esta operação foi concluída: ",
    it: "Non abbiamo potuto verificare se questa operazione è andata a buon fine: ",
    ja: "次のお手続きは、完了したかどうか確認できておりません：",
};

/// Goes before a draft that a later one has replaced.
pub(crate) const WITHDRAWN: Phrase = Phrase {
    en: "Withdrawn: ",
    zh: "已撤回：",
    es: "Hemos retirado la solicitud anterior: ",
    fr: "Nous avons retiré la demande précédente : ",
    de: "Zurückgezogen: ",
    pt: "Retiramos a solicitação anterior: ",
    it: "Abbiamo ritirato la richiesta precedente: ",
    ja: "先ほどのご依頼は取り下げました：",
};

/// Goes before a draft that the customer has not answered.
pub(crate) const UNCONFIRMED: Phrase = Phrase {
    en: "Not done, as you have not confirmed it: ",
    zh: "您尚未确认，因此未办理：",
    es: "A falta de su confirmación, no hemos tramitado: ",
    fr: "Sans votre confirmation, nous n’avons pas effectué : ",
    de: "Nicht ausgeführt, da Ihre Bestätigung fehlt: ",
    pt: "Sem a sua confirmação, não realizamos: ",
    it: "In assenza della sua conferma, non abbiamo effettuato: ",
    ja: "ご確認をいただいていないため、次のお手続きは行っておりません：",
};

/// Goes before a draft for which the customer's yes comes too late.
pub(crate) const LAPSED: Phrase = Phrase {
    en: "Not done, and it can no longer be confirmed: ",
    zh: "未办理，且已无法确认：",
    es: "Ya no es posible confirmar, y no hemos tramitado: ",
    fr: "Il n’est plus possible de confirmer, et nous n’avons pas effectué : ",
    de: "Nicht ausgeführt, und eine Bestätigung ist nicht mehr möglich: ",
    pt: "Não é mais possível confirmar, e não realizamos: ",
    it: "Non è più possibile confermare, e non abbiamo effettuato: ",
    ja: "次のお手続きは行っておらず、ご確認の受付も終了しております：",
};

/// Goes before a draft that the customer has confirmed, and that an operator has yet to approve.
pub(crate) const CONFIRMED: Phrase = Phrase {
    en: "Thank you for confirming: ",
    zh: "已收到您的确认：",
    es: "Gracias por confirmar: ",
    fr: "Merci d’avoir confirmé : ",
    de: "Danke für Ihre Bestätigung: ",
    pt: "Agradecemos a sua confirmação: ",
    it: "Grazie per aver confermato: ",
    ja: "ご確認ありがとうございます：",
};

/// Goes before a draft.
pub(crate) const PLEASE_CONFIRM: Phrase = Phrase {
    en: "Please confirm: ",
    zh: "请确认：",
    es: "Por favor, confirme: ",
    fr: "Merci de confirmer : ",
    de: "Bitte bestätigen Sie: ",
    pt: "Por favor, confirme: ",
    it: "La preghiamo di confermare: ",
    ja: "次の内容でよろしいでしょうか：",
};

/// Follows the last draft.
pub(crate) const YES_OR_NO: Phrase = Phrase {
    en: "Please answer yes or no.",
    zh: "请回复“是”或“否”。",
    es: "Responda «sí» o «no».",
    fr: "Veuillez répondre par « oui » ou « non ».",
    de: "Bitte antworten Sie mit „ja“ oder „nein“.",
    pt: "Responda “sim” ou “não”.",
    it: "Risponda «sì» o «no».",
    ja: "「はい」または「いいえ」でお答えください。",
};

/// The label of the button that confirms. Some services send it back as a typed message.
pub(crate) const YES: Phrase = Phrase {
    en: "Yes",
    zh: "是",
    es: "Sí",
    fr: "Oui",
    de: "Ja",
    pt: "Sim",
    it: "Sì",
    ja: "はい",
};

/// The label of the button that refuses.
pub(crate) const NO: Phrase = Phrase {
    en: "No",
    zh: "否",
    es: "No",
    fr: "Non",
    de: "Nein",
    pt: "Não",
    it: "No",
    ja: "いいえ",
};

/// Opens a chat on a channel that has no `greeting`.
pub(crate) const GREETING: Phrase = Phrase {
    en: "Hello! How can I help?",
    zh: "您好！请问有什么可以帮您？",
    es: "¡Hola! ¿En qué puedo ayudarle?",
    fr: "Bonjour ! Comment puis-je vous aider ?",
    de: "Guten Tag! Wie kann ich Ihnen helfen?",
    pt: "Olá! Como posso ajudar?",
    it: "Buongiorno! Come posso aiutarla?",
    ja: "こんにちは。どのようなご用件でしょうか。",
};

/// Answers a voice message, a sticker, a file, or a photo that could not be had.
pub(crate) const UNREADABLE: Phrase = Phrase {
    en: "Sorry, I cannot open that. I can read text, and up to 5 photos of 10 MB each.",
    zh: "抱歉，我无法打开这条消息。您可以发送文字，或最多 5 张图片（每张不超过 10 MB）。",
    es: "Lo siento, no puedo abrirlo. Puedo leer texto y hasta 5 fotos de 10 MB cada una.",
    fr: "Je ne peux malheureusement pas l’ouvrir. Je peux lire du texte et jusqu’à 5 photos de 10 Mo chacune.",
    de: "Das kann ich leider nicht öffnen. Ich kann Text und bis zu 5 Fotos mit je 10 MB lesen.",
    pt: "Desculpe, não consigo abrir isso. Posso ler texto e até 5 fotos de 10 MB cada.",
    it: "Mi dispiace, non riesco ad aprirlo. Posso leggere testo e fino a 5 foto da 10 MB ciascuna.",
    ja: "申し訳ございません。こちらは開けません。テキスト、または写真（5枚まで、各10 MB以下）をお送りください。",
};

/// Answers a message that is over its channel's `max_chars`.
pub(crate) const TOO_LONG: Phrase = Phrase {
    en: "Sorry, that message is too long for me. Please send a shorter one.",
    zh: "抱歉，这条消息太长了，请缩短后再发送。",
    es: "Lo siento, el mensaje es demasiado largo. Envíe uno más corto, por favor.",
    fr: "Ce message est trop long. Merci d’en envoyer un plus court.",
    de: "Diese Nachricht ist leider zu lang. Bitte senden Sie eine kürzere.",
    pt: "Desculpe, a mensagem é longa demais. Envie uma mais curta, por favor.",
    it: "Il messaggio è troppo lungo. La preghiamo di inviarne uno più breve.",
    ja: "申し訳ございません。メッセージが長すぎます。短くしてもう一度お送りください。",
};

/// Answers a message that is over its channel's `messages_per_minute`.
pub(crate) const TOO_FAST: Phrase = Phrase {
    en: "That was too many messages at once, and I missed the last ones. Please send them again in a minute.",
    zh: "消息发送过于频繁，最后几条未能收到，请一分钟后重新发送。",
    es: "Han sido demasiados mensajes seguidos y no he recibido los últimos. Reenvíelos dentro de un minuto.",
    fr: "Cela fait trop de messages à la fois, et je n’ai pas reçu les derniers. Merci de les renvoyer dans une minute.",
    de: "Das waren zu viele Nachrichten auf einmal, und die letzten fehlen mir. Bitte senden Sie sie in einer Minute erneut.",
    pt: "Foram mensagens demais de uma vez, e não recebi as últimas. Envie-as de novo daqui a um minuto.",
    it: "Sono arrivati troppi messaggi insieme e non ho ricevuto gli ultimi. Li invii di nuovo tra un minuto.",
    ja: "送信が多すぎたため、直近のメッセージを受け取れませんでした。1分後にもう一度お送りください。",
};

/// Answers an anonymous sender once their channel's budget is used up.
pub(crate) const OUT_OF_BUDGET: Phrase = Phrase {
    en: "Sorry, I cannot take any more messages today. Please try again tomorrow.",
    zh: "抱歉，今天暂时无法继续接待，请明天再试。",
    es: "Lo siento, hoy no puedo atender más mensajes. Inténtelo de nuevo mañana.",
    fr: "Je ne peux plus recevoir de messages aujourd’hui. Merci de réessayer demain.",
    de: "Heute kann ich leider keine weiteren Nachrichten annehmen. Bitte versuchen Sie es morgen wieder.",
    pt: "Desculpe, não posso receber mais mensagens hoje. Tente de novo amanhã.",
    it: "Mi dispiace, oggi non posso ricevere altri messaggi. Riprovi domani.",
    ja: "申し訳ございません。本日はこれ以上メッセージをお受けできません。明日もう一度お試しください。",
};

/// Answers a message with photos once its chat or channel has had a day's worth of them.
pub(crate) const NO_MORE_PHOTOS: Phrase = Phrase {
    en: "Sorry, I cannot take any more photos today. Please send your message without them.",
    zh: "抱歉，今天无法再接收图片，请改用文字发送。",
    es: "Lo siento, hoy no puedo recibir más fotos. Envíe su mensaje sin ellas, por favor.",
    fr: "Je ne peux plus recevoir de photos aujourd’hui. Merci d’envoyer votre message sans photo.",
    de: "Heute kann ich leider keine weiteren Fotos annehmen. Bitte senden Sie Ihre Nachricht ohne Fotos.",
    pt: "Desculpe, não posso receber mais fotos hoje. Envie a sua mensagem sem elas, por favor.",
    it: "Mi dispiace, oggi non posso ricevere altre foto. Invii il messaggio senza foto.",
    ja: "申し訳ございません。本日はこれ以上写真をお受けできません。写真なしでお送りください。",
};
