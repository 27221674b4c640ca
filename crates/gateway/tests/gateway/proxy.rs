//! The gateway as a reverse proxy.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use http::Version;
use sluza_gateway::trial::Authority;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::redis_server::free_port;
use crate::rig::{Backend, CUSTOMER, HEADER, Rig, SIGNER, eventually, summary};

pub(crate) async fn read_until(stream: &mut TcpStream, wanted: &str) -> String {
    let mut read = Vec::new();
    while !String::from_utf8_lossy(&read).contains(wanted) {
        let count = timeout(Duration::from_secs(20), stream.read_buf(&mut read)).await.unwrap().unwrap();
        assert!(count > 0, "closed before {wanted:?}: {}", String::from_utf8_lossy(&read));
    }
    String::from_utf8(read).unwrap()
}

#[tokio::test]
async fn hop_by_hop_headers_stop_here_and_forwarding_ones_are_true() {
    let rig = Rig::start("").await;
    let forged = "X-Forwarded-For: 192.0.2.1\r\nForwarded: for=192.0.2.1\r\nX-Forwarded-Proto: https\r\n";
    let hops = format!(
        "Connection: {HEADER}, X-Hop\r\nX-Hop: 1\r\n{HEADER}: {CUSTOMER}\r\n\
         Upgrade: h2c\r\nProxy-Authorization: x\r\nX-Kept: 1\r\n"
    );
    let reply = rig.raw("GET http://elsewhere.example/a%2Fb?c=%20d", &format!("{}{forged}{hops}", rig.bearer())).await;
    assert!(
        reply.contains("x-ratelimit-limit: 20\r\n")
            && !reply.contains("x-internal")
            && !reply.contains("x-ratelimit-reset")
            && reply.ends_with("hello"),
        "{reply}"
    );

    let seen = rig.backend.last();
    let mut names: Vec<&str> = seen.headers().keys().map(|name| name.as_str()).collect();
    names.sort_unstable();
    assert_eq!(names, ["authorization", "host", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto", "x-kept"]);
    assert_eq!(seen.uri(), "/a%2Fb?c=%20d");
    assert_eq!(
        ["host", "x-forwarded-for", "x-forwarded-proto"].map(|name| &seen.headers()[name]),
        [&rig.backend.address.to_string(), "127.0.0.1", "http"]
    );

    rig.reload("trust_forwarded = true").unwrap();
    rig.raw("GET /", &format!("{}{forged}", rig.bearer())).await;
    let seen = rig.backend.last();
    assert_eq!(
        ["x-forwarded-for", "x-forwarded-proto", "x-forwarded-host"].map(|name| &seen.headers()[name]),
        ["192.0.2.1, 127.0.0.1", "https", "api.example"]
    );
}

#[tokio::test]
async fn bodies_stream_both_ways() {
    let rig = Rig::start("").await;
    let mut stream = TcpStream::connect(rig.address).await.unwrap();
    stream
        .write_all(
            format!("POST / HTTP/1.1\r\nHost: a\r\n{}Transfer-Encoding: chunked\r\n\r\n", rig.bearer()).as_bytes(),
        )
        .await
        .unwrap();
    for word in ["first", "later"] {
        stream.write_all(format!("5\r\n{word}\r\n").as_bytes()).await.unwrap();
        read_until(&mut stream, word).await;
    }

    let large: Vec<u8> = (0..20_000_000_u32).map(|serial| serial as u8).collect();
    let echoed = rig
        .client
        .post(format!("http://{}/", rig.address))
        .bearer_auth(&rig.token)
        .body(large.clone())
        .send()
        .await
        .unwrap();
    assert!(echoed.bytes().await.unwrap() == large);
}

#[tokio::test]
async fn a_slow_upload_is_not_the_backends_timeout() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let rig =
        Rig::start(&format!("upstream = 'http://{}'\nupstream_timeout = 2", listener.local_addr().unwrap())).await;
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        read_until(&mut stream, "........").await;
        stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    });
    let mut stream = TcpStream::connect(rig.address).await.unwrap();
    stream
        .write_all(format!("PUT / HTTP/1.1\r\nHost: a\r\n{}Content-Length: 8\r\n\r\n", rig.bearer()).as_bytes())
        .await
        .unwrap();
    for _ in 0..8 {
        tokio::time::sleep(Duration::from_millis(400)).await;
        stream.write_all(b".").await.unwrap();
    }
    assert!(read_until(&mut stream, "\r\n").await.starts_with("HTTP/1.1 204"));
}

#[tokio::test]
async fn a_request_that_may_have_arrived_is_never_replayed() {
    let (listener, arrivals) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let rig = Rig::start(&format!("upstream = 'http://{}'", listener.local_addr().unwrap())).await;
    let counted = arrivals.clone();
    // It answers the first request of each connection, and drops the connection on the second.
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            for reply in ["HTTP/1.1 204 No Content\r\n\r\n", ""] {
                read_until(&mut stream, "\r\n\r\n").await;
                counted.fetch_add(1, Ordering::SeqCst);
                stream.write_all(reply.as_bytes()).await.unwrap();
            }
        }
    });
    assert_eq!([rig.get("/").await, rig.get("/").await], ["204 19/20", "502 18/20"]);
    assert_eq!(arrivals.load(Ordering::SeqCst), 2);

    rig.reload(&format!("upstream = 'http://127.0.0.1:{}'", free_port())).unwrap();
    assert_eq!(rig.get("/").await, "502 17/20");
}

/// One gateway with TLS serves as the other's backend.
#[tokio::test]
async fn tls_and_http2_work_on_both_sides() {
    let (folder, made) =
        (tempfile::tempdir().unwrap(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    let (certificate, key) = (folder.path().join("cert.pem"), folder.path().join("key.pem"));
    std::fs::write(&certificate, made.cert.pem()).unwrap();
    std::fs::write(&key, made.signing_key.serialize_pem()).unwrap();
    let (authority, backend) = (Authority::start(&[&SIGNER]).await.unwrap(), Backend::start().await);
    let tls = format!("tls_certificate = '{}'\ntls_private_key = '{}'", certificate.display(), key.display());
    let inner = Rig::beside(authority.clone(), backend.clone(), &format!("{tls}\nupstream_http2 = true")).await;
    let upstream = format!("upstream = 'https://{}'", inner.address);
    let outer = Rig::beside(authority, backend.clone(), &upstream).await;

    assert_eq!(outer.get("/").await, "502 19/20", "the backend's certificate is not trusted yet");
    outer.reload(&format!("{upstream}\nupstream_ca = '{}'", certificate.display())).unwrap();
    assert_eq!(outer.get("/").await, "200 18/20");
    assert_eq!(
        (backend.last().version(), &backend.last().headers()["x-forwarded-proto"]),
        (Version::HTTP_2, &"https".parse().unwrap())
    );

    let builder = || {
        reqwest::Client::builder().no_proxy().tls_certs_only([reqwest::Certificate::from_der(made.cert.der()).unwrap()])
    };
    for (client, url, version) in [
        (builder(), format!("https://{}/", inner.address), Version::HTTP_2),
        (builder().http1_only(), format!("https://{}/", inner.address), Version::HTTP_11),
        (builder().http2_prior_knowledge(), format!("http://{}/", outer.address), Version::HTTP_2),
    ] {
        let reply = client.build().unwrap().post(url).bearer_auth(&inner.token).body("echo").send().await.unwrap();
        assert_eq!((reply.version(), reply.text().await.unwrap()), (version, "echo".into()));
    }
}

#[tokio::test]
async fn headers_and_connections_are_bounded() {
    let rig = Rig::start("max_connections = 1\nidle_timeout = 1").await;
    assert!(rig.raw("GET /", &format!("X-Large: {}\r\n", "a".repeat(40_000))).await.starts_with("http/1.1 431"));
    assert!(rig.raw("GET /", &"X-Many: 1\r\n".repeat(200)).await.starts_with("http/1.1 431"));

    // A caller who never finishes its headers holds the only slot, until it is let go.
    let mut dawdler = TcpStream::connect(rig.address).await.unwrap();
    dawdler.write_all(b"GET / HTTP/1.1\r\n").await.unwrap();
    assert_eq!(rig.get("/").await, "200 19/20");
    assert_eq!(dawdler.try_read(&mut [0]).unwrap(), 0);
}

#[tokio::test]
async fn a_connection_outlasts_the_wait_that_it_was_told_or_closes_well_before() {
    let refused = async |period| {
        let settings = format!("idle_timeout = 2\n[named_values]\nidentity-calls = 1\nidentity-period = {period}");
        let rig = Rig::start(&settings).await;
        let call = format!("GET / HTTP/1.1\r\nHost: api\r\n{}\r\n", rig.bearer());
        let mut stream = TcpStream::connect(rig.address).await.unwrap();
        stream.write_all(call.repeat(2).as_bytes()).await.unwrap();
        read_until(&mut stream, "HTTP/1.1 429").await;
        (rig, stream, call)
    };
    let (_rig, mut kept, call) = refused(3).await;
    let (_rig, mut dropped, _) = refused(3600).await;
    tokio::time::sleep(Duration::from_secs(3)).await;
    kept.write_all(call.as_bytes()).await.unwrap();
    read_until(&mut kept, "HTTP/1.1 200").await;
    for stream in [&mut dropped, &mut kept] {
        timeout(Duration::from_secs(20), stream.read_to_end(&mut Vec::new())).await.unwrap().unwrap();
    }
}

#[tokio::test]
async fn shutdown_finishes_calls_in_flight_and_takes_no_more() {
    let rig = Rig::start("").await;
    let in_flight = tokio::spawn(summary(rig.request(&rig.token, "/?hold")));
    let _idle = TcpStream::connect(rig.address).await.unwrap();
    eventually("the call has arrived", async || rig.backend.calls() == 1).await;
    rig.stop.cancel();
    eventually("the port is closed", async || TcpStream::connect(rig.address).await.is_err()).await;
    assert!(!rig.serving.is_finished());
    rig.backend.open_gate();
    assert_eq!(in_flight.await.unwrap(), "200 19/20");
    timeout(Duration::from_secs(20), rig.serving).await.unwrap().unwrap();
}
