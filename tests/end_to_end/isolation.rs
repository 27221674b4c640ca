//! Isolation between keys, on every route of the OpenAPI document and of the dashboard.
//!
//! No route is listed here. Each is tried with every name for another context's data, in each of its
//! variables, so a new route is covered as soon as it exists.

use sluza_ksef::collective_ids::has_valid_checksum;

use crate::archive::{let_the_mark_pass, prompt_ksef};
use crate::dashboard::Visitor;
use crate::node::{Node, Reply, column};
use crate::office::{OTHER_NIP, Office, sample, sample_of, wait_until};

const THEIR_NAME: &str = "Tajemnica";

struct Route {
    method: String,
    path: String,
    query_names: Vec<String>,
    is_dashboard: bool,
}

struct Client<'a> {
    node: &'a Node,
    key: String,
    visitor: Visitor<'a>,
    form_token: String,
}

impl<'a> Client<'a> {
    fn new(node: &'a Node, key: String) -> Self {
        let visitor = Visitor::log_in(node, &key);
        Self { node, key, form_token: visitor.form_token(), visitor }
    }

    fn call(&self, route: &Route, url: &str) -> Reply {
        match (route.is_dashboard, route.method.as_str()) {
            (true, "GET") => self.visitor.get(url),
            (true, method) => self.visitor.send(method, url, &[], &self.form_token),
            (false, method) => self.node.send(&self.key, &format!("{method} {url}"), &[], ""),
        }
    }
}

impl Route {
    fn has_variable(&self) -> bool {
        self.path.contains('{')
    }

    /// The path with `name` in each variable that names a thing.
    fn path_with(&self, name: &str) -> String {
        let fill = |part| match part {
            "{image}" => "invoice.svg",
            part if part.starts_with('{') => name,
            part => part,
        };
        self.path.split('/').map(fill).collect::<Vec<_>>().join("/")
    }

    fn urls_with(&self, name: &str) -> Vec<String> {
        let path = self.path_with(name);
        let in_query = self.query_names.iter().map(|field| format!("{path}?{field}={name}"));
        in_query.chain([path.clone()]).collect()
    }
}

/// A name of the same shape that names nothing.
fn unknown_like(name: &str) -> String {
    let other = name.replace('e', "a").replace('0', "8");
    if !has_valid_checksum(name) {
        return other;
    }
    // The date stays, so that the number is still a valid one.
    let mut numbers =
        (0..=u8::MAX).map(|checksum| format!("{}{}ABCDEF{}{checksum:02X}", &other[..10], &name[10..20], &name[26..33]));
    numbers.find(|number| has_valid_checksum(number)).unwrap()
}

/// All routes that need a key or a login, apart from logging out.
fn routes(node: &Node, key: &str) -> Vec<Route> {
    let document = node.get(key, "/v1/openapi.json").is(200);
    let mut routes = Vec::new();
    for (path, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap().iter().filter(|(_, one)| one["security"].is_null()) {
            let in_query = operation["parameters"].as_array().into_iter().flatten().filter(|one| one["in"] == "query");
            let query_names = in_query.map(|one| one["name"].as_str().unwrap().to_owned()).collect();
            routes.push(Route { method: method.to_uppercase(), path: path.clone(), query_names, is_dashboard: false });
        }
    }
    for (method, path) in sluza_web::dashboard_routes().into_iter().filter(|(_, path)| *path != "/logout") {
        let query_names = ["context", "cursor", "q", "number", "counterparty"].map(str::to_owned).into();
        routes.push(Route { method: method.to_string(), path: path.into(), query_names, is_dashboard: true });
    }
    routes
}

#[test]
fn no_route_shows_or_changes_what_belongs_to_another_key() {
    let ksef = prompt_ksef(&["invoice_failure,times=1,code=470"]);
    let office = Office::at(&ksef.url);
    office.edit_settings("scheduled = false", "nightly_roles = []");
    office.add_settings(&format!("[[contexts]]\nnip = '{OTHER_NIP}'\nname = '{THEIR_NAME}'\ntoken_env = 'KSEF_TOKEN'"));
    office.add_settings("[server]\ninbox = 'in'\ninbox_quiet_time = 0.5");
    office.write("in/their-file.xml", sample_of(OTHER_NIP, "their-refused").replace("<P_1>2026", "<P_1>2049"));
    let purchase = ksef.sandbox.plant(sample_of("1132191233", "their-purchase"), false).unwrap();
    let other_purchase = ksef.sandbox.plant(sample_of("1132191233", "another"), false).unwrap();
    let_the_mark_pass();
    let node = office.serve();
    let [operator, reader, client] = ["all", "reader --read-only", "own --context Żegluga"]
        .map(|arguments| Client::new(&node, office.key(arguments)));
    let [blocked, accepted] = ["their-blocked", "their-accepted"].map(|number| {
        node.submit(&operator.key, &format!("wait=60&source_id=source-{number}"), sample_of(OTHER_NIP, number)).is(202)
    });
    assert_eq!([&blocked["state"], &accepted["state"]], ["blocked", "accepted"]);
    node.submit(&client.key, "wait=60", sample("own").replace(OTHER_NIP, "9512003457")).is(202);
    node.wait_for_log("an alert fired");
    wait_until("all is synced", || {
        column(&node.get(&operator.key, "/v1/sync").is(200)["cursors"], "state") == ["synced"; 4]
    });

    let refusals = || column(&node.get(&operator.key, "/v1/refusals?unresolved=true").is(200)["refusals"], "id");
    wait_until("their file is refused", || refusals().len() == 1);
    let request = serde_json::json!({ "context": OTHER_NIP, "ksef_numbers": [purchase, other_purchase] });
    let collective = node.send(&operator.key, "POST /v1/collective-ids", &[], request.to_string()).is(201);
    let mut names = vec![
        collective["id"].as_str().unwrap().into(),
        collective["identifier"].as_str().unwrap().into(),
        refusals().remove(0),
        "their-file".into(),
        "their-refused".into(),
        OTHER_NIP.to_owned(),
        THEIR_NAME.into(),
        "their-purchase".into(),
        format!("{OTHER_NIP}_{purchase}"),
        purchase,
    ];
    for invoice in [&blocked, &accepted] {
        names.extend(
            ["id", "number", "source_id", "ksef_number"]
                .iter()
                .filter_map(|field| invoice[field].as_str().map(str::to_owned)),
        );
        names.push(format!("{}_1", invoice["id"].as_str().unwrap()));
    }
    let routes = routes(&node, &operator.key);
    let their_invoice =
        || node.get(&operator.key, &format!("/v1/invoices/{}", blocked["id"].as_str().unwrap())).is(200);
    let before = their_invoice();
    for route in &routes {
        for name in &names {
            let unknown = unknown_like(name);
            for (url, unknown_url) in route.urls_with(name).iter().zip(route.urls_with(&unknown)) {
                let [reply, expected] = [url, &unknown_url].map(|url| client.call(route, url));
                // A reply may repeat what was typed.
                let body = if url.contains(name) { reply.text().replace(name, &unknown) } else { reply.text() };
                assert_eq!(reply.status, expected.status, "{} {url}", route.method);
                assert_eq!(names.iter().find(|name| body.contains(*name)), None, "{} {url}: {body}", route.method);
                assert!(reply.status == 200 || body == expected.text(), "{} {url}: {body}", route.method);
            }
        }
        if route.method != "GET" && route.path != "/v1/convert" {
            let url = route.path_with(blocked["id"].as_str().unwrap());
            assert_eq!(reader.call(route, &url).status, 403, "a read-only key may not {} {url}", route.method);
        }
    }
    assert_eq!((their_invoice(), refusals().len()), (before, 1));

    // Without this, a route whose variable none of the names fits would pass untested.
    for route in routes.iter().filter(|route| route.has_variable()) {
        // A route that refuses even an operator shows nothing to the others.
        if operator.call(route, &route.path_with(OTHER_NIP)).status == 403 {
            continue;
        }
        // A 409 says that the thing was found, and is in another state.
        let is_found = |name: &String| matches!(operator.call(route, &route.path_with(name)).status, ..400 | 409);
        assert!(names.iter().any(is_found), "add a name that {} {} can find", route.method, route.path);
    }
}
