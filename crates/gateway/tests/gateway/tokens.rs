//! JWT validation, and the authorities' keys.

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P521_SHA512_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use futures_util::future::join_all;
use jsonwebtoken::{EncodingKey, Header};
use serde_json::{Value, json};
use sluza_gateway::trial::{Authority, Signer};

use crate::rig::{Backend, CUSTOMER, Rig, SIGNER, count, eventually};
use crate::routes::token_with;

fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

fn with(mut claims: Value, name: &str, value: Value) -> Value {
    match value {
        Value::Null => drop(claims.as_object_mut().unwrap().remove(name)),
        value => claims[name] = value,
    }
    claims
}

#[tokio::test]
async fn a_bad_token_gets_401_is_not_forwarded_and_costs_nothing() {
    let rig = Rig::start("").await;
    let (claims, path) = (rig.authority.claims("anna"), format!("/customers/{CUSTOMER}"));
    let altered = |name: &str, value: Value| SIGNER.sign(&with(claims.clone(), name, value));
    let encode = |value: &Value| BASE64_URL_SAFE_NO_PAD.encode(value.to_string());
    let parts: Vec<&str> = rig.token.split('.').collect();
    let secret = EncodingKey::from_secret(SIGNER.public_pem().as_bytes()).unwrap();
    for token in [
        "junk".to_owned(),
        altered("exp", json!(now() - 1)),
        altered("exp", Value::Null),
        altered("nbf", json!(now() + 60)),
        altered("aud", json!("another")),
        altered("aud", json!(7)),
        altered("aud", Value::Null),
        altered("iss", json!("https://login.example")),
        altered("sub", Value::Null),
        altered("sub", json!(" ")),
        Signer::rsa("first").sign(&claims),
        Signer::ec("first").sign(&claims),
        format!("{}.{}.{}", parts[0], encode(&with(claims.clone(), "sub", json!("admin"))), parts[2]),
        format!("{}.{}.", encode(&json!({ "alg": "none" })), parts[1]),
        jsonwebtoken::encode(&Header { kid: Some("first".into()), ..Header::default() }, &claims, &secret).unwrap(),
    ] {
        assert_eq!(rig.get_with(&token, &path).await, "401", "{token}");
    }
    assert!(rig.raw("GET /", "").await.contains("www-authenticate: bearer\r\n"));
    assert!(rig.raw("GET /", &rig.bearer().repeat(2)).await.starts_with("http/1.1 401"));
    assert_eq!(rig.backend.calls(), 0);
    assert_eq!(rig.get_with(&altered("aud", json!(["another", "api"])), &path).await, "200 499/500");
    assert!(rig.raw("GET /", &rig.bearer().replace("Bearer", "bearer ")).await.contains("x-ratelimit-remaining: 19"));
}

#[tokio::test]
async fn each_issuer_has_its_own_keys_and_counters() {
    let (by_url, in_file, folder) = (Signer::ec("second"), Signer::ec("third"), tempfile::tempdir().unwrap());
    let (second, file) = (Authority::start(&[&by_url]).await.unwrap(), folder.path().join("keys.json"));
    std::fs::write(
        &file,
        format!("\u{feff}{}", json!({ "keys": [{ "kty": "oct", "k": "c2VjcmV0" }, { "kty": "new" }, in_file.jwk()] })),
    )
    .unwrap();
    let rig = Rig::start(&format!(
        "[[authorities]]\nissuer = 'urn:a'\njwks_url = '{}/keys'\n\
         [[authorities]]\nissuer = 'urn:a:b'\njwks_file = '{}'",
        second.issuer,
        file.display()
    ))
    .await;
    let token =
        |signer: &Signer, issuer: &str, subject: &str| signer.sign(&with(second.claims(subject), "iss", json!(issuer)));
    for token in [
        rig.token.clone(),
        token(&by_url, "urn:a", "anna"),
        token(&by_url, "urn:a", "b:c"),
        token(&in_file, "urn:a:b", "c"),
    ] {
        assert_eq!(rig.get_with(&token, "/").await, "200 19/20");
    }
    assert_eq!(rig.get_with(&token(&by_url, "urn:a", "anna"), "/").await, "200 18/20");
    assert_eq!(rig.get_with(&token(&by_url, "urn:a:b", "anna"), "/").await, "401");
}

#[tokio::test]
async fn a_cached_token_ends_at_its_expiry_plus_the_skew() {
    let rig = Rig::start("clock_skew = 100\n[named_values]\nidentity-calls = 9999").await;
    let expiry = now() + 2;
    let token = SIGNER.sign(&with(rig.authority.claims("anna"), "exp", json!(expiry - 100)));
    assert_eq!([rig.get_with(&token, "/").await, rig.get_with(&token, "/").await], ["200 9998/9999", "200 9997/9999"]);
    assert!(rig.metrics().await.contains("token_verifications_total 1\n"));
    eventually("the token has expired", async || now() >= expiry).await;
    assert_eq!(rig.get_with(&token, "/").await, "401");
}

#[tokio::test]
async fn an_unknown_kid_draws_one_shared_refetch_and_a_removed_key_ends_its_tokens() {
    let rig = Rig::start("").await;
    assert_eq!(rig.get("/").await, "200 19/20");
    let (before, next) = (rig.authority.fetches(), Signer::ec("next"));
    rig.authority.publish(Some(&[&next]));

    let tokens: Vec<String> = (0..20).map(|serial| next.sign(&rig.authority.claims(&serial.to_string()))).collect();
    assert_eq!(count(&join_all(tokens.iter().map(|token| rig.get_with(token, "/"))).await, "200"), 20);
    for serial in 0..20 {
        assert_eq!(rig.get_with(&Signer::ec(&serial.to_string()).sign(&rig.authority.claims("x")), "/").await, "401");
    }
    assert_eq!((rig.get("/").await, rig.authority.fetches() - before), ("401".into(), 1));
}

#[tokio::test]
async fn keys_are_refreshed_and_outlive_their_authority() {
    let authority = Authority::start(&[]).await.unwrap();
    authority.publish(None);
    let rig = Rig::beside(authority, Backend::start().await, "key_refresh = 0.1").await;
    let after_two_fetches = async |signers: Option<&[&Signer]>| {
        rig.authority.publish(signers);
        let fetches = rig.authority.fetches();
        eventually("the keys were asked for", async || rig.authority.fetches() > fetches + 1).await;
        rig.get("/").await
    };
    assert_eq!(rig.get("/").await, "503");
    assert_eq!(after_two_fetches(Some(&[&SIGNER])).await, "200 19/20");
    assert_eq!(after_two_fetches(None).await, "200 18/20");
    assert_eq!(after_two_fetches(Some(&[])).await, "401");
}

#[tokio::test]
async fn values_of_different_subject_claims_never_share_a_counter() {
    let authority = Authority::start(&[&SIGNER]).await.unwrap();
    let more = format!("[[authorities]]\ndiscovery_url = '{}/.well-known/openid-configuration'\n", authority.issuer);
    let rig = Rig::start(&(more + "subject_claims = ['sub', 'client_id']\nrequired_claims = { roles = ['a'] }")).await;
    let user = with(authority.claims("x"), "roles", json!("a"));
    let client = with(with(user.clone(), "sub", Value::Null), "client_id", json!("x"));
    let both = with(user.clone(), "client_id", json!("y"));
    for (claims, expected) in [
        (user, "200 19/20"),
        (client.clone(), "200 19/20"),
        (both, "200 18/20"),
        (with(client, "roles", Value::Null), "401"),
    ] {
        assert_eq!(rig.get_with(&SIGNER.sign(&claims), "/").await, expected, "{claims}");
    }
}

#[tokio::test]
async fn only_the_listed_tenants_pass_and_a_missing_slash_is_named() {
    let rig = Rig::start("").await;
    let entra = format!(
        "[[authorities]]\nissuer = 'https://login.example/{{tenantid}}/v2.0'\njwks_url = '{}/keys'",
        rig.authority.issuer
    );
    assert!(rig.reload(&entra).unwrap_err().contains("tenants"));
    rig.reload(&format!("{entra}\ntenants = ['AA', 'bb']")).unwrap();
    for (tenant, claimed, expected) in [
        ("aa", "aa", "200"),
        ("bb", "bb", "200"),
        ("cc", "cc", "401"),
        ("aa", "cc", "401"),
        ("{tenantid}", "aa", "401"),
    ] {
        let token = token_with(&rig, json!({ "iss": format!("https://login.example/{tenant}/v2.0"), "tid": claimed }));
        assert_eq!(&rig.get_with(&token, "/").await[..3], expected, "{tenant}");
    }

    assert!(rig.reload("[[authorities]]\nissuer = 'https://own.eu.auth0.com'").unwrap_err().contains("slash"));
    rig.gateway.check_issuers().await.unwrap_or_else(|error| panic!("{error}"));
    let other = Authority::start(&[&SIGNER]).await.unwrap();
    rig.reload(&format!("[[authorities]]\nissuer = '{}/'", other.issuer)).unwrap();
    assert!(rig.gateway.check_issuers().await.unwrap_err().to_string().contains("last slash"));
    let refusal = rig.request(&SIGNER.sign(&other.claims("x")), "/").send().await.unwrap().text().await.unwrap();
    assert!(refusal.contains("last slash"), "{refusal}");
}

#[tokio::test]
async fn es512_is_verified() {
    let key = EcdsaKeyPair::generate(&ECDSA_P521_SHA512_FIXED_SIGNING).unwrap();
    let (encode, file) = (|bytes: &[u8]| BASE64_URL_SAFE_NO_PAD.encode(bytes), tempfile::NamedTempFile::new().unwrap());
    let (x, y) = key.public_key().as_ref()[1..].split_at(66);
    let jwk = json!({ "kty": "EC", "crv": "P-521", "alg": "ES512", "x": encode(x), "y": encode(y) });
    std::fs::write(&file, json!({ "keys": [jwk] }).to_string()).unwrap();
    let rig = Rig::start(&format!("[[authorities]]\nissuer = 'urn:a'\njwks_file = '{}'", file.path().display())).await;
    let message = |subject: &str| {
        let claims = with(rig.authority.claims(subject), "iss", json!("urn:a"));
        format!("{}.{}", encode(br#"{"alg":"ES512"}"#), encode(claims.to_string().as_bytes()))
    };
    let signature = encode(key.sign(&SystemRandom::new(), message("anna").as_bytes()).unwrap().as_ref());
    assert_eq!(rig.get_with(&format!("{}.{signature}", message("anna")), "/").await, "200 19/20");
    assert_eq!(rig.get_with(&format!("{}.{signature}", message("admin")), "/").await, "401");
}
