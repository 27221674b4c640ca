//! Which crate may use which. `docs/architecture.md` gives the reasons.

#![allow(clippy::unwrap_used)]

const MAY_USE: [(&str, &[&str]); 14] = [
    ("limiter", &[]),
    ("invoice", &[]),
    ("ksef", &[]),
    ("sandbox", &[]),
    ("render", &["invoice"]),
    ("http", &["limiter"]),
    ("gateway", &["limiter", "http"]),
    ("domain", &["limiter", "invoice", "ksef"]),
    ("store", &["limiter", "invoice", "ksef", "domain"]),
    ("stripe", &["invoice", "domain"]),
    ("engine", &["limiter", "invoice", "ksef", "domain", "store"]),
    ("pace", &["limiter", "invoice", "ksef", "domain", "store", "engine", "http"]),
    ("app", &["limiter", "invoice", "ksef", "domain", "store", "engine", "stripe", "render"]),
    // With neither the store nor the engine, a handler can reach data only through a use case.
    ("web", &["invoice", "ksef", "domain", "app", "render", "http"]),
];

fn dependencies(name: &str) -> toml::Table {
    let manifest: toml::Table = std::fs::read_to_string(format!("crates/{name}/Cargo.toml")).unwrap().parse().unwrap();
    manifest["dependencies"].as_table().unwrap().clone()
}

#[test]
fn each_crate_uses_only_the_layers_below_it() {
    for folder in std::fs::read_dir("crates").unwrap() {
        let name = folder.unwrap().file_name().into_string().unwrap();
        let (_, allowed) = MAY_USE.iter().find(|(own, _)| *own == name).unwrap_or_else(|| panic!("add {name}"));
        for used in dependencies(&name).keys().filter_map(|used| used.strip_prefix("sluza-")) {
            assert!(allowed.contains(&used), "{name} uses {used}");
        }
    }
}

#[test]
fn the_domain_has_no_runtime_and_no_http_client() {
    let used = dependencies("domain");
    assert!(["tokio", "reqwest", "rand"].iter().all(|name| !used.contains_key(*name)));
    assert!(used["sluza-ksef"].get("features").is_none());
}
