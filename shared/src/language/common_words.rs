//! The languages in Latin letters that a few words can tell, each with its commonest words.
//!
//! The words are those of grammar, of courtesy and of shopping, without their accents. One that
//! English shares with another language, such as "a", "no", "die" or "come", is in no list. They
//! decide only which language is spoken, never what a customer wants.

use isolang::Language as Iso;

use super::tag::Language;

/// A language that `lingua` has a model of.
pub(super) struct Known {
    pub language: Language,
    pub model: lingua::Language,
    words: &'static str,
}

impl Known {
    pub(super) fn has(&self, word: &str) -> bool {
        self.words.split(' ').any(|own| own == word)
    }
}

/// English comes first.
pub(super) static KNOWN: [Known; 7] = [
    Known {
        language: Language::ENGLISH,
        model: lingua::Language::English,
        words: "the my is it to of and for you your this that with not are have has had be been \
            can could would should does did didn doesn don isn hasn haven cant dont where what \
            when why how which who want need get got give send please pls plz thanks thank hello \
            yes order orders refund refunded cancel return broken damaged wrong arrived delivery \
            money back help human someone talk speak only just but from about other one any yet \
            still never there they we our much many lost missing late change address item came",
    },
    Known {
        language: Language(Iso::Spa),
        model: lingua::Language::Spanish,
        words: "el la los las un una unos del de al que por para con sin mi mis tu su es esta \
            estan este esto ese eso lo le se ya pero muy mas donde cuando cuanto como cual quiero \
            quisiera necesito puedo puede tengo ha fue hola buenas buenos gracias favor pedido \
            pedidos reembolso devolver devolucion dinero llego llega llegado roto rota hablar \
            persona ayuda paquete cancelar nada funciona en",
    },
    Known {
        language: Language(Iso::Fra),
        model: lingua::Language::French,
        words: "le la les un une des du de au aux je j il elle nous vous mon ma mes votre est \
            sont ai ne pas que qui quoi ou quand combien pourquoi et mais avec sans dans sur ce \
            cette ca veux voudrais peux pouvez bonjour bonsoir merci svp plait commande colis \
            remboursement rembourser remboursez annuler casse cassee recu parler livraison en",
    },
    Known {
        language: Language(Iso::Deu),
        model: lingua::Language::German,
        words: "der das dem ein eine einen einem ich sie es wir mein meine meinen meiner mir \
            mich ist sind habe haben wurde nicht kein keine und oder aber mit fur von zu zum auf \
            noch nur wo wann wie warum mochte kann konnen bitte danke hallo guten bestellung \
            bestellt paket erstatten erstattung ruckerstattung geld zuruck kaputt defekt \
            lieferung stornieren sprechen",
    },
    Known {
        language: Language(Iso::Por),
        model: lingua::Language::Portuguese,
        words: "o os um uma de da dos das na ao que por para pra com sem meu minha meus eu voce \
            e esta este isso esse nao ja mas mais muito onde cade quando quanto como qual quero \
            queria gostaria preciso posso pode tenho foi veio ola oi bom boa obrigado obrigada \
            favor pedido pedidos encomenda reembolso estorno devolver dinheiro chegou quebrado \
            falar ajuda cancelar nada funciona em",
    },
    Known {
        language: Language(Iso::Ita),
        model: lingua::Language::Italian,
        words: "il lo la le gli un una uno di del della da al che con senza mio mia miei mi io \
            e sono ho ha non ma piu gia ancora dov quando quanto perche quale questo voglio \
            vorrei posso puo ciao buongiorno buonasera salve grazie favore ordine ordini pacco \
            rimborso rimborsare soldi arrivato arriva rotto rotta parlare aiuto annullare",
    },
    Known {
        language: Language(Iso::Nld),
        model: lingua::Language::Dutch,
        words: "de het een ik je jullie mijn mij zijn heb heeft niet geen en maar voor naar nog \
            dit dat waar wanneer hoe waarom wil kan kunt graag alstublieft bedankt hallo \
            bestelling pakket geld terug terugbetaling kapot ontvangen",
    },
];
