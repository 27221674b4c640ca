//! What a route can demand and change: claims, its own limits, its prefix, headers and CORS.

use serde_json::{Value, json};

use crate::rig::{CUSTOMER, Rig, SIGNER, summary};

pub(crate) fn token_with(rig: &Rig, more: Value) -> String {
    let mut claims = rig.authority.claims("anna");
    claims.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    SIGNER.sign(&claims)
}

#[tokio::test]
async fn required_claims_are_all_or_any() {
    let rig = Rig::start(
        "[[routes]]\npath = '/all'\nrequired_claims = { roles = ['read', 'write'], email = [] }
         [[routes]]\npath = '/any'\nrequired_claims.'realm.roles'.any = ['read', 'admin']
         [[routes]]\npath = '/scope'\nrequired_claims = { scp = 'write', verified = 'true' }",
    )
    .await;
    for (path, claims, passes) in [
        ("/all", json!({"roles": ["write", "x", "read"], "email": "a"}), true),
        ("/all", json!({"roles": ["read"], "email": "a"}), false),
        ("/all", json!({"roles": "read write", "email": "a"}), false),
        ("/ALL//x", json!({"roles": ["read", "write"]}), false),
        ("/any", json!({"realm": {"roles": ["admin"]}}), true),
        ("/any", json!({"realm": {"roles": ["Admin"]}}), false),
        ("/scope", json!({"scp": "read write", "verified": true}), true),
        ("/scope", json!({"scp": "rewrite", "verified": true}), false),
        ("/other", json!({}), true),
    ] {
        let reply = rig.get_with(&token_with(&rig, claims.clone()), path).await;
        assert_eq!(&reply[..3], if passes { "200" } else { "401" }, "{path} {claims}");
    }
}

#[tokio::test]
async fn the_prefix_is_stripped_and_claims_are_passed_on_in_headers_that_cannot_be_forged() {
    let rig = Rig::start(
        "[[routes]]\npath = '/orders/{v}'\nstrip_prefix = true\ntoken_header = 'X-Token'
         claim_headers = { X-User = 'name', X-Roles = 'roles', X-Absent = 'none' }
         set_request_headers = { X-Key = 'ours' }\nremove_request_headers = ['x-token']
         [[routes]]\npath = '/open'\npublic = true",
    )
    .await;
    let token = token_with(&rig, json!({"name": "Żaneta\r\nX-Admin: 1", "roles": ["a", "b"]}));
    let forged = "X-User: admin\r\nx_user: admin\r\nX-Absent: 1\r\nX-Key: theirs\r\nConnection: X-Roles\r\n";
    assert!(rig.raw("GET /orders/v1/a", &rig.bearer()).await.starts_with("http/1.1 401"));
    for (target, expected) in [("/Orders/v1/a%2Fb?c=d", "/a%2Fb?c=d"), ("/orders/v1?c", "/?c")] {
        rig.raw(&format!("GET {target}"), &format!("X-Token: {token}\r\n{forged}")).await;
        let seen = rig.backend.last();
        let headers = ["x-user", "x_user", "x-roles", "x-absent", "x-key", "x-token"];
        let headers = headers.map(|name| seen.headers().get(name).map_or("", |value| value.to_str().unwrap()));
        assert_eq!(
            (seen.uri().to_string(), headers),
            (expected.into(), ["%C5%BBaneta%0D%0AX-Admin: 1", "", "a,b", "", "ours", ""])
        );
    }
    assert!(rig.raw("GET /orders/v1%2Fa", &format!("X-Token: Bearer {token}\r\n")).await.starts_with("http/1.1 400"));
    rig.raw("GET /open", forged).await;
    assert!(rig.backend.last().uri() == "/open" && !rig.backend.last().headers().contains_key("x-user"));
}

#[tokio::test]
async fn several_limits_apply_at_once_and_a_refused_call_counts_in_none() {
    let rig = Rig::start(
        "[[routes]]\npath = '/'\nlimit_by = 'auto'\nlimits = [
            { calls = 2, period = 60, by = 'claim:org', not_counted = ['500-599'] },
            { calls = 3, period = '1h', by = [], limit_headers = { remaining = 'X-Left', retry_after = 'X-Wait' } }]",
    )
    .await;
    let [one, other] = ["a", "b"].map(|org| token_with(&rig, json!({ "org": org })));
    for (token, path, expected) in [(&one, "/?status=503", "503 2/2"), (&one, "/", "200 1/2"), (&other, "/", "200 1/2")]
    {
        let reply = rig.request(token, path).send().await.unwrap();
        let left = reply.headers()["x-ratelimit-remaining"].to_str().unwrap();
        assert_eq!(format!("{} {left}/2", reply.status().as_u16()), expected);
    }
    let refused = rig.request(&one, "/").send().await.unwrap();
    let header = |name: &str| refused.headers()[name].to_str().unwrap();
    assert_eq!((refused.status().as_u16(), header("x-left"), header("x-wait")), (429, "0", header("retry-after")));
    rig.reload("").unwrap();
    assert_eq!(rig.get("/").await, "200 16/20", "the identity's counter has three calls before this one");
}

#[tokio::test]
async fn a_route_with_no_token_counts_by_header_or_by_an_address_that_cannot_be_forged() {
    let routes = "[[routes]]\npath = '/a'\npublic = true\nlimits = [{ calls = 9, period = 60, by = 'address' }]
        [[routes]]\npath = '/h'\npublic = true\nlimits = [{ calls = 9, period = 60, by = 'header:X-Key' }]";
    let rig = Rig::start(&format!("trust_forwarded = true\n{routes}")).await;
    let call = |path: &str, name: &str, value: &str| {
        summary(rig.client.get(format!("http://{}{path}", rig.address)).header(name, value))
    };
    for (value, expected) in [("192.0.2.1", "200 8/9"), ("192.0.2.2", "200 7/9")] {
        assert_eq!(call("/a", "x-forwarded-for", value).await, expected);
    }
    rig.reload(&format!("trusted_proxies = ['127.0.0.1', '10.0.0.0/8']\n{routes}")).unwrap();
    for (path, name, value, expected) in [
        ("/a", "x-forwarded-for", "192.0.2.1", "200 8/9"),
        ("/a", "x-forwarded-for", "198.51.100.7, 192.0.2.1:4711, 10.1.1.1", "200 7/9"),
        ("/a", "x-forwarded-for", "2001:db8::1", "200 8/9"),
        ("/a", "x-forwarded-for", "2001:db8::2", "200 7/9"),
        ("/a", "x-forwarded-for", "192.0.2.9, junk", "200 6/9"),
        ("/h", "x-key", "one", "200 8/9"),
        ("/h", "x-key", "other", "200 8/9"),
        ("/h", "x-key", "one", "200 7/9"),
    ] {
        assert_eq!(call(path, name, value).await, expected, "{value}");
    }
    assert!(rig.raw("GET /h", "X-Key: one\r\nX-Key: new\r\n").await.starts_with("http/1.1 400"));
    assert!(rig.reload(&routes.replace("address", "claim:sub")).unwrap_err().contains("has no token"));
}

#[tokio::test]
async fn a_browser_can_read_the_gateways_own_answers() {
    let rig =
        Rig::start("named_values.customer-calls = 1\n[cors]\norigins = ['https://App.example/']\ncredentials = true")
            .await;
    let (path, origin) = (format!("GET /customers/{CUSTOMER}"), "Origin: https://app.example\r\n");
    let asked = "Access-Control-Request-Method: PUT\r\nAccess-Control-Request-Headers: authorization\r\n";
    let preflight = rig.raw("OPTIONS /x", &format!("{origin}{asked}")).await;
    assert!(
        preflight.contains("allow-methods: put") && preflight.contains("allow-headers: authorization"),
        "{preflight}"
    );
    let with_token = format!("{origin}{}", rig.bearer());
    let replies =
        [preflight, rig.raw(&path, origin).await, rig.raw(&path, &with_token).await, rig.raw(&path, &with_token).await];
    for (reply, status) in replies.iter().zip(["204", "401", "200", "429"]) {
        assert_eq!((&reply[9..12], reply.matches("allow-origin").count()), (status, 1), "{reply}");
        for line in [
            "allow-origin: https://app.example\r",
            "allow-credentials: true",
            "vary: origin",
            "x-ratelimit-limit, x-ratelimit-remaining",
        ] {
            assert!(reply.contains(line), "{line}: {reply}");
        }
    }
    let stranger = format!("Origin: https://app.example.evil\r\n{asked}{}", rig.bearer());
    for target in ["OPTIONS /", "GET /"] {
        assert!(!rig.raw(target, &stranger).await.contains("access-control-allow"), "{target}");
    }
    assert_eq!(rig.backend.calls(), 2);
    assert!(rig.reload("[cors]\norigins = ['*']\ncredentials = true").is_err());
}

#[tokio::test]
async fn no_other_spelling_of_a_path_or_a_token_gets_past_a_limit() {
    let rig = Rig::start(
        "[[routes]]\npath = '/'\npublic = true
         [[routes]]\npath = '/login'\npublic = true
         limits = [{ calls = 1, period = 60, by = 'header:Authorization' }]",
    )
    .await;
    for (line, token, status) in
        [("/login", "Bearer a", 200), ("/login", "bEARER  a", 429), ("/Login", "Bearer a", 401), ("/Other", "", 200)]
    {
        let reply = rig.raw(&format!("GET {line}"), &format!("Authorization: {token}\r\n")).await;
        assert!(reply.starts_with(&format!("http/1.1 {status}")), "{line}: {reply}");
    }
}
