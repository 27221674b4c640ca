//! Adding a client, and changing one, with the files from the ministry's portal.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use maud::{Markup, html};
use sluza_app::reports::{CheckReport, ContextReport};
use sluza_app::{AppError, Caller, CheckResult, ContextChange, CredentialInput, Intent, encode_file};
use sluza_invoice::issuing::{SellerAddress, SellerDetails};

use super::form::{Form, Posted};
use super::layout;
use super::visit::{Visit, Visitor};
use crate::api::params::Id;
use crate::problem::Problem;
use crate::service::{Identified, Service, Shared};

fn address_of(seller: &SellerDetails) -> String {
    match &seller.address {
        SellerAddress::Line(line) => line.clone(),
        SellerAddress::Parts { line1, line2, .. } => {
            line2.iter().fold(line1.clone(), |all, line| format!("{all}, {line}"))
        }
    }
}

/// `known` is the client that is being changed.
fn page(visit: &Visit, known: Option<&ContextReport>, form: &Form, mistake: Option<String>) -> Markup {
    let title = match known {
        None => visit.say("Add a client", "Dodaj klienta"),
        Some(_) => visit.say("Change the client", "Zmień dane klienta"),
    };
    let name = form.text("name").or(known.and_then(|own| own.name.clone()));
    let address = form.text("address").or(known.and_then(|own| own.seller.as_ref().map(address_of)));
    let certificate = |prefix: &str| {
        html! {
            label {
                (visit.say("Certificate (.crt or .p12)", "Certyfikat (.crt lub .p12)"))
                input type="file" name={ (prefix) "certificate" };
            }
            label {
                (visit.say("Private key (.key)", "Klucz prywatny (.key)"))
                input type="file" name={ (prefix) "private_key" };
            }
            label {
                (visit.say("The key's password", "Hasło do klucza"))
                input type="password" name={ (prefix) "password" } autocomplete="off";
            }
        }
    };
    let content = html! {
        form.card.client method="post" enctype="multipart/form-data" {
            h1 { (title) @if let Some(own) = known { " " small { (own.id) } } }
            @if let Some(mistake) = mistake {
                p.error role="alert" {
                    (visit.say("Nothing was saved: ", "Nic nie zapisano: ")) (layout::prose(&mistake)) ". "
                    (visit.say("Choose the files again.", "Wybierz pliki ponownie."))
                }
            }
            (layout::form_token(visit))
            @if known.is_none() {
                label { "NIP" input name="id" value=[form.text("id")] required inputmode="numeric"; }
            }
            label { (visit.say("Name", "Nazwa")) input name="name" value=[name] required; }
            label {
                (visit.say("Address on invoices (optional)", "Adres na fakturach (opcjonalnie)"))
                input name="address" value=[address];
            }
            fieldset {
                legend { (visit.say("Logging in to KSeF", "Logowanie do KSeF")) }
                p.muted {
                    (visit.say(
                        "In the ministry's portal, ask for a certificate for authentication, and save both files.",
                        "W Aplikacji Podatnika KSeF zawnioskuj o certyfikat do uwierzytelniania i zapisz oba pliki.",
                    ))
                    @if known.is_some() {
                        " " (visit.say("Leave this empty to keep it.", "Puste pola zachowają obecne dane logowania."))
                    }
                }
                (certificate(""))
                details {
                    summary { (visit.say("Other ways to log in", "Inne sposoby logowania")) }
                    label {
                        (visit.say(
                            "Use the certificate of this client (NIP), such as your office's",
                            "Użyj certyfikatu tego klienta (NIP), np. swojego biura",
                        ))
                        input name="same_as" value=[form.text("same_as")];
                    }
                    label {
                        (visit.say("KSeF token", "Token KSeF")) input type="password" name="token" autocomplete="off";
                    }
                }
            }
            details {
                summary { (visit.say("Offline certificate and logo", "Certyfikat offline i logo")) }
                (certificate("offline_"))
                label { "Logo (PNG, JPEG)" input type="file" name="logo" accept="image/png,image/jpeg"; }
            }
            button #save .primary { (visit.say("Save and try the login", "Zapisz i sprawdź logowanie")) }
        }
    };
    layout::still_page(visit, title, content)
}

fn change(form: &Form, known: Option<&ContextReport>) -> ContextChange {
    let credential = |prefix: &str| {
        let field = |name: &str| format!("{prefix}{name}");
        let input = CredentialInput {
            token: form.text(&field("token")),
            same_as: form.text(&field("same_as")),
            certificate: form.bytes(&field("certificate")).map(encode_file),
            private_key: form.bytes(&field("private_key")).map(encode_file),
            password: form.bytes(&field("password")).map(|bytes| String::from_utf8_lossy(bytes).into()),
        };
        [&input.token, &input.same_as, &input.certificate, &input.private_key]
            .iter()
            .any(|own| own.is_some())
            .then_some(Some(input))
    };
    let (name, address) = (form.text("name"), form.text("address"));
    // The form shows less than a seller can have: no address in parts, and no name that differs from the client's.
    let before = known.and_then(|own| own.seller.as_ref());
    let own_name =
        before.map(|seller| seller.name.clone()).filter(|own| Some(own) != known.and_then(|known| known.name.as_ref()));
    let seller = Option::zip(own_name.or(name.clone()), address).map(|(name, line)| {
        let kept = before.filter(|seller| address_of(seller) == line);
        SellerDetails { name, address: kept.map_or(SellerAddress::Line(line), |seller| seller.address.clone()) }
    });
    ContextChange {
        name: Some(name),
        seller: Some(seller),
        credential: credential(""),
        offline_certificate: credential("offline_"),
        logo: form.bytes("logo").map(|bytes| Some(encode_file(bytes))),
        ..ContextChange::default()
    }
}

fn result(visit: &Visit, report: &ContextReport) -> Markup {
    let worst = report.checks.iter().any(|check| check.result == CheckResult::Failed);
    let (tone, title) = match worst {
        true => ("critical", visit.say("Saved, but it cannot file yet", "Zapisano, ale wysyłka jeszcze nie działa")),
        false => ("good", visit.say("Saved, and the login works", "Zapisano, logowanie działa")),
    };
    let pill = |result: CheckResult| match result {
        CheckResult::Ok => html! { span.pill.good { "OK" } },
        CheckResult::Warning => html! { span.pill.warning { (visit.say("Warning", "Uwaga")) } },
        CheckResult::Failed => html! { span.pill.critical { (visit.say("Failed", "Błąd")) } },
    };
    let content = html! {
        h1 { (report.name.as_deref().unwrap_or(&report.id)) }
        section.verdict.(tone) { h2 { (title) } }
        div.card.client {
            @for CheckReport { result, detail, .. } in &report.checks {
                p { (pill(*result)) " " (layout::prose(detail)) }
            }
            div.actions {
                a.button.primary href={ "/contexts/" (report.id) } { (visit.say("To the client", "Do klienta")) }
                a.button href={ "/contexts/" (report.id) "/edit" } { (visit.say("Change", "Zmień")) }
            }
        }
    };
    layout::still_page(visit, title, content)
}

async fn save(
    service: &Service,
    caller: &Caller,
    visit: &Visit,
    known: Option<&ContextReport>,
    form: &Form,
) -> Result<Response, Problem> {
    let (typed, intent) =
        known.map_or((form.text("id").unwrap_or_default(), Intent::Add), |own| (own.id.clone(), Intent::Update));
    match service.app.save_context(caller, &typed, intent, change(form, known)).await {
        Err(AppError::Refused(reason)) => {
            Ok((StatusCode::UNPROCESSABLE_ENTITY, page(visit, known, form, Some(visit.words(&reason)))).into_response())
        }
        saved => {
            Ok(result(visit, &service.app.check_context(caller, &saved?.id, visit.audience()).await?).into_response())
        }
    }
}

pub(super) async fn new(caller: Identified, visit: Visitor) -> Result<Markup, Problem> {
    caller.check_may_manage()?;
    Ok(page(&visit, None, &Form::default(), None))
}

pub(super) async fn add(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    form: Posted,
) -> Result<Response, Problem> {
    caller.check_may_manage()?;
    save(&service, &caller, &visit, None, &form).await
}

pub(super) async fn edit(service: Shared, caller: Identified, visit: Visitor, Id(id): Id) -> Result<Markup, Problem> {
    caller.check_may_manage()?;
    let known = service.app.describe_context(&caller, &id, visit.audience()).await?;
    Ok(page(&visit, Some(&known), &Form::default(), None))
}

pub(super) async fn update(
    service: Shared,
    caller: Identified,
    visit: Visitor,
    Id(id): Id,
    form: Posted,
) -> Result<Response, Problem> {
    caller.check_may_manage()?;
    let known = service.app.describe_context(&caller, &id, visit.audience()).await?;
    save(&service, &caller, &visit, Some(&known), &form).await
}
