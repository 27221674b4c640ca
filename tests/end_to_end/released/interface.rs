//! Each command, flag, setting, route and JSON field of version 0.1.0 is still there.

use serde_json::Value;

use super::run_old;
use crate::office::Office;

/// Returns how many commands and flags it has compared.
fn compare_help(office: &Office, command: &str) -> usize {
    let line = format!("{command} --help");
    let (before, now) = (run_old(office, &line).exits(0).stdout, office.run(line.trim()).exits(0).stdout);
    let flags = |help: &str| -> Vec<String> {
        let options = help.lines().map(str::trim).filter(|line| line.starts_with('-'));
        options.filter_map(|line| line.split(' ').find(|word| word.starts_with("--"))).map(Into::into).collect()
    };
    assert_eq!(Vec::from_iter(flags(&before).iter().filter(|flag| !flags(&now).contains(flag))), [""; 0], "{line}");
    let listed = before.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let inner = listed.filter_map(|line| line.split_whitespace().next()).filter(|name| *name != "help");
    1 + flags(&before).len() + inner.map(|name| compare_help(office, &format!("{command} {name}"))).sum::<usize>()
}

#[test]
#[ignore = "needs version 0.1.0 in SLUZA_RELEASED"]
fn its_commands_flags_and_settings_are_still_taken() {
    let office = Office::empty();
    assert!(compare_help(&office, "") > 100);
    run_old(&office, "init --sandbox").exits(0);
    office.run("status").exits(0);
}

#[test]
#[ignore = "needs version 0.1.0 in SLUZA_RELEASED"]
fn its_routes_parameters_and_fields_are_still_in_the_openapi_document() {
    let before: Value = serde_json::from_str(&run_old(&Office::empty(), "serve --openapi").stdout).unwrap();
    let (now, mut compared) = (sluza_web::openapi(), 0);
    let entries = |object: &Value| object.as_object().cloned().unwrap_or_default();
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    for (path, methods) in entries(&before["paths"]) {
        for (method, operation) in entries(&methods) {
            let own = &now["paths"][&path][&method];
            assert_eq!(own["operationId"], operation["operationId"]);
            for parameter in items(&operation["parameters"]) {
                assert!(items(&own["parameters"]).iter().any(|own| own["name"] == parameter["name"]), "{parameter}");
            }
            assert!(entries(&operation["responses"]).keys().all(|status| own["responses"].get(status).is_some()));
        }
    }
    for (name, schema) in entries(&before["components"]["schemas"]) {
        let own = &now["components"]["schemas"][&name];
        for (field, described) in entries(&schema["properties"]) {
            let own = &own["properties"][&field];
            assert!(own["type"] == described["type"] && own.is_object() || own["$ref"].is_string(), "{name}.{field}");
            compared += 1;
        }
        assert!(items(&schema["required"]).iter().all(|field| items(&own["required"]).contains(field)), "{name}");
    }
    assert!(compared > 100);
}
