//! The API reference: the OpenAPI document as one page. It shows nothing of this installation, so it needs no login.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::Value;

use super::layout::{prose, still_page};
use super::visit::Visitor;
use crate::api::openapi;

struct Operation<'a> {
    method: &'a str,
    path: &'a str,
    details: &'a Value,
}

fn entries(object: &Value) -> impl Iterator<Item = (&String, &Value)> {
    object.as_object().into_iter().flatten()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn either(choices: impl Iterator<Item = Markup>) -> Markup {
    html! { @for (index, choice) in choices.enumerate() { @if index > 0 { " | " } (choice) } }
}

fn type_of(schema: &Value) -> Markup {
    if let Some(name) = schema["$ref"].as_str().and_then(|place| place.rsplit('/').next()) {
        html! { a href={ "#" (name) } { (name) } }
    } else if let Some(choices) = schema.get("oneOf").or(schema.get("allOf")) {
        either(items(choices).map(type_of))
    } else if let Some(words) = schema.get("enum") {
        either(items(words).map(|word| html! { code { (text(word)) } }))
    } else if let Some(item) = schema.get("items") {
        html! { "list of " (type_of(item)) }
    } else {
        let names = schema["type"].as_str().into_iter().chain(items(&schema["type"]).map(text));
        let format = schema["format"].as_str().filter(|format| !format.starts_with("int"));
        html! { (either(names.map(|name| html! { (name) }))) @if let Some(format) = format { " (" (format) ")" } }
    }
}

fn field(name: &str, is_required: bool, schema: &Value, description: &Value) -> Markup {
    html! {
        dt { code { (name) } @if is_required { " *" } }
        dd { span.muted { (type_of(schema)) } " " (prose(text(description))) }
    }
}

fn bodies(message: &Value) -> Markup {
    let body = |(name, body): (&String, &Value)| html! { code { (name) } " " (type_of(&body["schema"])) };
    html! { span.muted { (either(entries(&message["content"]).map(body))) } }
}

fn operation(Operation { method, path, details }: &Operation<'_>) -> Markup {
    let is_problem = |reply: &Value| reply["content"].get("application/problem+json").is_some();
    html! { details.card id=(text(&details["operationId"])) {
        summary { code { b { (method.to_uppercase()) } " " (path) } " " span { (prose(text(&details["summary"]))) } }
        p { (prose(text(&details["description"]))) }
        dl {
            @for parameter in items(&details["parameters"]) {
                @let is_required = parameter["required"] == true;
                (field(text(&parameter["name"]), is_required, &parameter["schema"], &parameter["description"]))
            }
            @if let Some(body) = details.get("requestBody") { dt { "Body" } dd { (bodies(body)) } }
            @for (status, reply) in entries(&details["responses"]) {
                dt { b { (status) } }
                dd { (prose(text(&reply["description"]))) @if !is_problem(reply) { br; (bodies(reply)) } }
            }
        }
    } }
}

fn definition(name: &str, schema: &Value) -> Markup {
    html! { section.card id=(name) {
        h3 { (name) }
        p { (prose(text(&schema["description"]))) }
        @if schema.get("properties").is_none() { p { (type_of(schema)) } }
        dl { @for (name, property) in entries(&schema["properties"]) {
            (field(name, items(&schema["required"]).any(|own| own == name), property, &property["description"]))
        } }
    } }
}

pub(super) async fn page(visit: Visitor) -> Markup {
    let document = openapi();
    let mut groups: BTreeMap<(bool, &str), Vec<Operation<'_>>> = BTreeMap::new();
    for (path, methods) in entries(&document["paths"]) {
        for (method, details) in entries(methods) {
            let tag = text(&details["tags"][0]);
            groups.entry((tag != "Invoices", tag)).or_default().push(Operation { method, path, details });
        }
    }
    // Submitting is what most readers come for.
    groups.values_mut().for_each(|all| all.sort_by_key(|own| !own.path.starts_with("/v1/invoices")));
    let content = html! { div.reference lang="en" {
        h1 { "API reference" }
        p {
            (text(&document["info"]["description"])) " Send " code { "Authorization: Bearer KEY" } ". A refusal is a "
            a href="#Problem" { "Problem" } ". A star marks what is required. To generate a client, use "
            code { "sluza serve --openapi" } "."
        }
        @for ((_, tag), operations) in &groups { h2 { (tag) } @for one in operations { (operation(one)) } }
        h2 { "Types" }
        @for (name, schema) in entries(&document["components"]["schemas"]) { (definition(name, schema)) }
    } };
    still_page(&visit, "API", content)
}
