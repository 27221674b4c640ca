//! Checks that hold for the wording of every message.

use sluza_domain::{
    CallMessage, ConflictAdvice, CredentialMessage, DiagnosisMessage, FilingMessage, ReasonCode, RequestMessage,
    StripeMessage, SyncMessage,
};
use sluza_invoice::{FileProblem, Finding, OtherFormat, Repairable};
use sluza_ksef::CertificateError;
use strum::IntoEnumIterator;

use super::*;

fn all_messages() -> Vec<Message> {
    fn all<T: IntoEnumIterator + Into<Message>>() -> Vec<Message> {
        T::iter().map(Into::into).collect()
    }
    let conflict = |advice| {
        RequestMessage::NumberTakenBy { id: "id".into(), state: State::Queued, ksef_number: None, advice }.into()
    };
    let problems = FileProblem::iter()
        .chain(OtherFormat::iter().map(FileProblem::OtherFormat))
        .chain(sluza_invoice::JsonProblem::iter().map(|problem| FileProblem::Json { path: "lines".into(), problem }))
        .chain(sluza_invoice::Warning::iter().map(FileProblem::Warning))
        .chain(Repairable::iter().map(FileProblem::Repairable));
    [
        all::<CallMessage>(),
        all::<sluza_domain::CollectiveMessage>(),
        all::<CredentialMessage>(),
        all::<DiagnosisMessage>(),
        all::<FilingMessage>(),
        all::<RequestMessage>(),
        all::<StripeMessage>(),
        all::<SyncMessage>(),
        all::<sluza_domain::TenantMessage>(),
        ConflictAdvice::iter().map(conflict).collect(),
        CertificateError::iter().map(|error| CredentialMessage::Certificate { files: None, error }.into()).collect(),
        problems.map(|problem| Message::File(Finding::new(problem))).collect(),
    ]
    .concat()
}

#[test]
fn every_message_has_its_own_polish_wording() {
    let is_quotation = |message: &Message| matches!(message, Message::Filing(FilingMessage::Status { .. }));
    let [english, polish] =
        [Language::English, Language::Polish].map(|language| Audience { language, channel: Channel::Dashboard });
    for message in all_messages().iter().filter(|message| !is_quotation(message)) {
        assert_ne!(message.words(english), message.words(polish));
    }
    ReasonCode::all().for_each(|code| assert_ne!(code.words(english), code.words(polish)));
}

#[test]
fn only_the_command_line_is_told_of_flags_and_only_the_api_of_routes() {
    for channel in [Channel::CommandLine, Channel::Api, Channel::Dashboard, Channel::Inbox] {
        for language in [Language::English, Language::Polish] {
            for words in all_messages().iter().map(|message| message.words(Audience { language, channel })) {
                let is_for_a_shell = [" --", "sluza retry", "sluza cancel"].iter().any(|part| words.contains(part));
                assert!(channel == Channel::CommandLine || !is_for_a_shell, "{channel:?}: {words}");
                assert!(channel == Channel::Api || !words.contains("/v1/"), "{channel:?}: {words}");
            }
        }
    }
}

#[test]
fn every_message_is_read_back_as_it_was_stored() {
    for message in all_messages() {
        assert_eq!(Message::from_stored(&message.to_stored()), message);
    }
}

#[test]
fn text_that_version_0_1_stored_is_shown_as_it_is() {
    let stored = "KSeF rejected it with status 450: Błąd weryfikacji semantyki";
    let audience = Audience { language: Language::Polish, channel: Channel::Dashboard };
    assert_eq!(Message::from_stored(stored).words(audience), stored);
}

#[test]
fn no_polish_wording_quotes_the_english_of_a_library() {
    let polish = Audience { language: Language::Polish, channel: Channel::Dashboard };
    for message in all_messages() {
        let stored = message.to_stored().replace(r#""cause":"""#, r#""cause":"English""#);
        let message = Message::from_stored(&stored.replace(r#""cause":null"#, r#""cause":"English""#));
        assert!(!message.words(polish).contains("English"), "{message:?}");
    }
}
