//! Which memories a task is shown: under other forms of a word, and after a correction.

use crate::support::*;

/// Tells a worker each message in a conversation of its own, and returns its prompt for the last.
async fn last_prompt(world: &World, messages: &[&str]) -> String {
    let model = script([say("OK.")]);
    let source = worker("desk", &[], r#"memory = { scope = "customer_id" }"#);
    let runtime = world.start(&source, &model).await;
    for message in messages {
        run_and_learn(&runtime, from_customer("c-1", message)).await;
    }
    last_seen(&model)
}

#[tokio::test]
async fn a_memory_is_found_under_another_ending_or_particle() {
    // A row holds the fact, a message that shares only common words with the question, and that.
    for [fact, other, question] in [
        [
            "У меня аллергия на арахис",
            "У меня не работает сайт",
            "Что у меня с аллергией?",
        ],
        [
            "Заверните подарок",
            "Где мой чек",
            "Что с подарком и подарками?",
        ],
        [
            "저는 땅콩 알레르기가 있어요",
            "영수증을 보내 주세요",
            "제 알레르기를 기억하세요?",
        ],
        ["집으로 보내 주세요", "회원 탈퇴", "집은 어디죠?"],
        [
            "Ich habe eine Allergie gegen Nüsse",
            "Ich habe eine Frage",
            "Allergien?",
        ],
        [
            "Tengo alergia a las nueces",
            "Tengo una duda",
            "¿Cuáles son mis alergias?",
        ],
        [
            "Mój adres to Długa 5",
            "Gdzie faktura",
            "Nie pamiętam adresu",
        ],
        ["Order A-1001 is a gift", "Reset my password", "And 1001?"],
    ] {
        let prompt = last_prompt(&World::new().await, &[fact, other, question]).await;
        assert_has(&prompt, &[fact]);
        assert_lacks(&prompt, &[other]);
    }
}

#[tokio::test]
async fn a_memory_with_only_the_first_releases_terms_is_still_found() {
    let world = World::new().await;
    last_prompt(&world, &["Аллергия на арахис"]).await;
    let as_released = "DELETE FROM memory_terms WHERE term NOT IN ('аллергия', 'на', 'арахис')";
    world.in_store(as_released).await;
    assert_has(last_prompt(&world, &["Какая аллергия?"]).await, &["арахис"]);
}

#[tokio::test]
async fn a_correction_is_shown_before_what_it_corrects_although_it_matches_worse() {
    let old = [
        "My home delivery address is 12 Elm Street.",
        "Send the kettle to my delivery address at home, 12 Elm Street.",
        "Is the home delivery address still 12 Elm Street?",
        "The teapot goes to my home delivery address too: 12 Elm Street.",
    ];
    let later = ["The delivery was late.", "Reset my password."];
    for correction in [
        "I have moved. The new address is 5 Oak Road.",
        "I have left Elm Street for 5 Oak Road.",
    ] {
        let question = "What is my home delivery address?";
        let messages = [&old[..], &[correction], &later, &[question]].concat();
        let prompt = last_prompt(&World::new().await, &messages).await;
        assert_has(&prompt, &["5 Oak Road", "12 Elm Street", "the newer holds"]);
        assert!(
            prompt.find("5 Oak Road") < prompt.find("12 Elm Street"),
            "{prompt}"
        );
        assert_lacks(&prompt, &["password"]);
    }
}
