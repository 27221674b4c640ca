//! The OpenAPI document: the routes' own declarations, with what they all have in common.

use serde_json::{Value, json};
use utoipa::OpenApi;

use super::files::{BYTES, FILE_TYPES};
use crate::problem::Problem;

#[derive(OpenApi)]
#[openapi(
    info(title = "Sluza", description = "Files invoices with KSeF exactly once. Every call about an invoice is safe \
     to repeat."),
    security(("key" = [])),
    components(schemas(Problem)),
)]
pub(super) struct Document;

pub fn openapi() -> Value {
    let routes = super::guarded().merge(super::open()).into_openapi();
    let mut document = serde_json::to_value(routes).expect("the document is plain data");
    document["components"]["securitySchemes"] = json!({ "key": { "type": "http", "scheme": "bearer" } });
    for (name, schema) in sluza_invoice::schema_definitions("#/components/schemas/") {
        document["components"]["schemas"][name] = schema;
    }
    let paths = document["paths"].as_object_mut().into_iter().flatten();
    for operation in paths.flat_map(|(_, methods)| methods.as_object_mut()).flat_map(|methods| methods.values_mut()) {
        add_refusals(operation);
        if let Some(content) = operation.pointer_mut("/responses/200/content")
            && FILE_TYPES.iter().any(|name| content.get(name).is_some())
        {
            content[BYTES] = json!({ "schema": { "$ref": "#/components/schemas/File" } });
        }
    }
    document
}

/// A route's own words about a status are kept.
fn add_refusals(operation: &mut Value) {
    let parameters = operation.get("parameters");
    let (has_body, needs_key) = (operation.get("requestBody").is_some(), operation.get("security").is_none());
    let has_input = has_body || parameters.is_some();
    let refusals = [
        ("400", has_input, "A parameter or the body is wrong"),
        ("401", needs_key, "There is no valid key"),
        ("403", needs_key, "The key lacks the right"),
        ("404", has_input, "It does not exist, or the key does not see it"),
        ("413", has_body, "The body is too large"),
        ("429", needs_key, "The key has used its calls for the minute. Repeat after Retry-After"),
        ("503", needs_key, "The database, the disk or KSeF has failed, or the server is busy. Repeat the call"),
        ("default", true, "Another problem. Its reason_code says which"),
    ];
    let content = json!({ "application/problem+json": { "schema": { "$ref": "#/components/schemas/Problem" } } });
    for (status, _, description) in refusals.into_iter().filter(|(_, applies, _)| *applies) {
        let response = &mut operation["responses"][status];
        if response.is_null() {
            *response = json!({ "description": description, "content": content });
        }
    }
}
