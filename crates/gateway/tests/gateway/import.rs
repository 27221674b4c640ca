//! Importing APIM's policies, and running the gateway on what comes out.

use std::collections::BTreeMap;

use serde_json::json;
use sluza_gateway::Settings;
use sluza_gateway::import::{Imported, Options, PolicyFile, import};
use sluza_gateway::trial::Authority;

use crate::rig::{Backend, CUSTOMER, Rig, SIGNER, summary};
use crate::routes::token_with;

const BY_CUSTOMER: &str = include_str!("../../../../samples/apim/by-customer.xml");
const BY_IDENTITY: &str = include_str!("../../../../samples/apim/by-identity.xml");
const JWT: &str = r#"<validate-jwt header-name="Authorization" output-token-variable-name="jwt">
    <openid-config url="{{first-issuer}}/.well-known/openid-configuration" /></validate-jwt>"#;

fn inbound(policies: &str) -> String {
    format!("<policies>\n<inbound>\n{policies}</inbound></policies>")
}

fn import_with(files: &[(Option<&str>, &str)], issuers: [&str; 2], backend: &str) -> Imported {
    let file = |(path, text): &(Option<&str>, &str)| PolicyFile {
        name: "a.xml".into(),
        text: text.to_string(),
        path: path.map(Into::into),
    };
    let values = [
        ("first-issuer", issuers[0]),
        ("second-issuer", issuers[1]),
        ("customer-calls", "10"),
        ("identity-calls", "2"),
    ];
    let named_values = values.map(|(name, value)| (name.into(), value.into())).into();
    let options = Options { named_values, listen: Some("127.0.0.1:0".into()), upstream: backend.parse().ok() };
    import(&Vec::from_iter(files.iter().map(file)), &options)
}

fn settings_of(imported: &Imported) -> Settings {
    let text = imported.settings.replacen("[gateway]", "[gateway]\nmetrics_listen = '127.0.0.1:0'", 1);
    toml::from_str::<BTreeMap<String, Settings>>(&text).unwrap().remove("gateway").unwrap()
}

/// With the second authority.
async fn run(files: &[(Option<&str>, &str)]) -> (Rig, Authority) {
    let (first, second) = (Authority::start(&[&SIGNER]).await.unwrap(), Authority::start(&[&SIGNER]).await.unwrap());
    let backend = Backend::start().await;
    let imported = import_with(files, [&first.issuer, &second.issuer], &format!("http://{}", backend.address));
    assert!(imported.problems.is_empty(), "{}", imported.settings);
    (Rig::with(settings_of(&imported), first, backend).await, second)
}

#[tokio::test]
async fn the_two_econnect_policies_behave_as_their_text_says() {
    let in_one = inbound(&format!(
        r#"{JWT}<choose>
        <when condition="@(context.Request.Headers.ContainsKey("X-Cegid-Efacture-Customer-Identifier"))">
        <rate-limit-by-key calls="10" renewal-period="60"
            counter-key='@($"customer:{{context.Request.Headers["x-cegid-efacture-customer-identifier"][0]}}")'
            increment-condition="@(
                context.Response.StatusCode != 401 &amp;&amp;
                context.Response.StatusCode != 403
            )" /></when>
        <otherwise><rate-limit-by-key calls="2" renewal-period="60"
            counter-key="@(((Jwt)context.Variables["jwt"]).Issuer + ":" + ((Jwt)context.Variables["jwt"]).Subject)" />
        </otherwise></choose>"#
    ));
    for files in [&[(None, BY_CUSTOMER), (None, BY_IDENTITY)][..], &[(None, &in_one)]] {
        let (rig, second) = run(files).await;
        assert_eq!(rig.get_for(CUSTOMER, "/?status=403").await, "403 10/10");
        for call in 1..=12_u32 {
            let reply = if call % 2 == 0 {
                rig.get_for(CUSTOMER, "/").await
            } else {
                rig.get(&format!("/customers/{CUSTOMER}/info")).await
            };
            assert_eq!(reply, format!("{} {}/10", if call < 12 { 200 } else { 429 }, 11_u32.saturating_sub(call)));
        }
        assert_eq!([rig.get("/").await, rig.get("/").await, rig.get("/").await], ["200 1/2", "200 0/2", "429 0/2"]);
        let of_second = rig.get_with(&SIGNER.sign(&second.claims("anna")), "/").await;
        assert_eq!(of_second, if files.len() == 2 { "200 1/2" } else { "401" });
    }
}

#[tokio::test]
async fn each_api_keeps_its_own_checks_headers_and_limits() {
    let claims = r#"<audiences><audience>orders</audience></audiences><required-claims>
        <claim name="roles" match="any" separator=" "><value>a</value><value>b</value></claim>
        </required-claims></validate"#;
    let orders = inbound(&format!(
        r#"<cors><allowed-origins><origin>https://app.example</origin></allowed-origins></cors>{}
        <set-header name="X-User">
            <value>@(((Jwt)context.Variables["jwt"]).Claims.GetValueOrDefault("sub", ""))</value></set-header>
        <rate-limit-by-key calls="5" renewal-period="9" counter-key="@(context.Request.IpAddress)"
            increment-condition="@(context.Response.StatusCode >= 200 && context.Response.StatusCode < 400)" />"#,
        JWT.replace("</validate", claims).replace("header-name", "failed-validation-httpcode='403' header-name")
    ));
    let (rig, _) =
        run(&[(Some("/orders"), &orders), (Some("/stock"), &inbound(JWT)), (Some("/open"), &inbound(""))]).await;
    let token = token_with(&rig, json!({ "aud": "orders", "roles": "x b" }));
    assert_eq!(
        [rig.get_with(&token, "/orders?status=404").await, rig.get_with(&token, "/orders/7").await],
        ["404 5/5", "200 4/5"]
    );
    assert!(rig.backend.last().uri() == "/7" && rig.backend.last().headers()["x-user"] == "anna");
    assert_eq!(rig.get_with(&token_with(&rig, json!({ "aud": "orders", "roles": "x" })), "/orders").await, "403");
    assert_eq!([rig.get("/orders").await, rig.get("/stock").await, rig.get("/other").await], ["403", "200", "404"]);
    assert_eq!(summary(rig.client.get(format!("http://{}/open", rig.address))).await, "200");
    assert!(
        rig.raw("GET /orders", "Origin: https://app.example\r\n").await.contains("allow-origin: https://app.example")
    );
}

#[test]
fn no_check_is_dropped_in_silence_and_a_failed_token_check_opens_nothing() {
    let limit = |more: &str| format!(r#"<rate-limit-by-key calls="1" renewal-period="1" {more} />"#);
    let by_method = format!(r#"<choose><when condition="@(context.Request.Method == "POST")">{JWT}</when></choose>"#);
    let subject = r#"counter-key="@(context.Request.Headers.GetValueOrDefault("Authorization").AsJwt()?.Subject)""#;
    let role = r#"<set-header name="X-Role">
        <value>@(((Jwt)context.Variables["jwt"]).Claims.GetValueOrDefault("role", "guest"))</value></set-header>"#;
    for (policies, expected, may_start) in [
        (r#"<ip-filter action="allow"><address>192.0.2.1</address></ip-filter>"#.to_owned(), ":3: <ip-filter>", true),
        (format!("\n\n{}", limit(r#"counter-key="@(context.Subscription.Id)""#)), ":5: <rate-limit-by-key>", true),
        (limit(r#"counter-key="a" increment-count="2""#), "each call once", true),
        (
            limit(r#"counter-key="a" increment-condition="@(context.Request.Method == "GET")""#),
            "more than the status",
            true,
        ),
        (limit(r#"counter-key="{{key}}""#), "--named-value key=", true),
        (limit(r#"counter-key="a" new-attribute="1""#), "new-attribute", true),
        (limit(subject), "no validate-jwt checks", false),
        (
            JWT.replace("</validate", "<issuer-signing-keys><key>a</key></issuer-signing-keys></validate"),
            "shared secret",
            false,
        ),
        (JWT.replace("header-name", "query-parameter-name"), "query-parameter-name", false),
        (format!("{JWT}{}", JWT.replace("first", "second")), "two different checks", false),
        (format!("{JWT}{}", JWT.replace("Authorization", "X-Token")), "two different checks", false),
        (format!("{JWT}{role}"), "with no default", true),
        (format!("<set-header id='a>{JWT}' />"), ":3: a quote or a bracket is not closed", false),
        (format!("<base>{JWT}</base>"), "its <validate-jwt>", false),
        (by_method, ":3: <choose>", false),
        ("<set-variable name='a' value=\"@(\"a)\" />".into(), ":3: this expression is not closed", false),
        ("<a>".repeat(99), "nested", false),
        (limit(&format!(r#"counter-key="@(a{})""#, ".b()".repeat(150))), "its counter-key", true),
        (limit(&format!(r#"counter-key="@({}1{})""#, "(".repeat(9_999), ")".repeat(9_999))), "no counterpart", true),
    ] {
        let imported = import_with(
            &[(None, &inbound(&policies))],
            ["https://a.example", "https://b.example"],
            "http://127.0.0.1:9",
        );
        let problems = Vec::from_iter(imported.problems.iter().map(ToString::to_string)).join("\n");
        assert!(
            problems.contains(expected) && imported.settings.starts_with("# NOT CARRIED OVER"),
            "{policies:.200}: {problems}"
        );
        assert_eq!(sluza_gateway::Gateway::new(settings_of(&imported)).is_ok(), may_start, "{policies:.200}");
    }
}

#[test]
fn line_endings_do_not_change_a_policy() {
    let settings = |ending: &str| {
        let issuers = ["https://a.example", "https://b.example"];
        let imported = import_with(&[(None, &BY_CUSTOMER.replace('\n', ending))], issuers, "http://127.0.0.1:9");
        assert!(imported.problems.is_empty());
        imported.settings
    };
    assert_eq!([settings("\r\n"), settings("\r")], [settings("\n"), settings("\n")]);
}

fn import_alone(files: &[(Option<&str>, &str)]) -> String {
    import_with(files, ["https://a.example", "https://b.example"], "http://127.0.0.1:9").settings
}

#[test]
fn an_inner_scope_adds_to_the_outer_one_and_must_say_so() {
    let outer = inbound(&format!(
        r#"{JWT}<set-header name="X-Tenant">
        <value>@(((Jwt)context.Variables["jwt"]).Claims["tid"])</value></set-header>"#
    ));
    let limit = r#"<rate-limit-by-key calls="1" renewal-period="1"
        counter-key="@(context.Request.Headers.GetValueOrDefault("X-Tenant"))" />"#;
    let with_inner = |policies: &str| import_alone(&[(None, &outer), (Some("/a"), &inbound(policies))]);
    let settings = with_inner(&format!("<base />{limit}"));
    assert!(settings.contains("claim:tid") && !settings.contains("NOT CARRIED"), "{settings}");
    assert!(with_inner(limit).contains("it has no <base />"));
    assert!(with_inner(&format!("{limit}<base />")).contains("and not before"));

    let both = import_alone(&[(None, BY_IDENTITY), (Some("/a"), BY_CUSTOMER)]);
    assert!(both.contains("limit_by = \"customer\"") && both.contains("claim:sub"), "{both}");
}

#[test]
fn a_condition_lends_no_keys_to_another_issuer() {
    let is = |name: &str| format!(r#"context.Request.Headers["Authorization"].AsJwt().Issuer == "https://{name}""#);
    let choice =
        format!(r#"<choose><when condition="@({} || {})">{JWT}</when></choose>"#, is("a.example"), is("b.example"));
    let settings = import_alone(&[(None, &inbound(&choice))]);
    assert!(settings.contains("issuer = \"https://a.example\"") && !settings.contains("b.example"), "{settings}");
}
