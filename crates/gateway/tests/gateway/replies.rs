//! How a backend's replies are framed, and when its connection is used again.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::rig::Rig;

/// Gives every request this reply, and counts its connections. After a reply that ends in `|` it closes.
async fn backend_with(reply: String, bytes_at_once: usize) -> (Rig, Arc<AtomicUsize>) {
    let (listener, connections) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let (rig, counted) =
        (Rig::start(&format!("upstream = 'http://{}'", listener.local_addr().unwrap())).await, connections.clone());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            counted.fetch_add(1, Ordering::SeqCst);
            stream.set_nodelay(true).unwrap();
            let reply = reply.clone();
            tokio::spawn(async move {
                while stream.read(&mut [0; 9_000]).await.is_ok_and(|count| count > 0) {
                    for piece in reply.trim_end_matches('|').as_bytes().chunks(bytes_at_once) {
                        let _ = stream.write_all(piece).await;
                        tokio::task::yield_now().await;
                    }
                    if reply.ends_with('|') {
                        return;
                    }
                }
            });
        }
    });
    (rig, connections)
}

#[tokio::test]
async fn each_framing_gives_its_body_and_only_a_clean_end_keeps_the_connection() {
    const CHUNKED: &str = "200 OK\r\nTransfer-Encoding: chunked\r\n\r\n";
    for (reply, expected, connections) in [
        ("200 OK\r\nContent-Length: 5\r\nX-Empty:\r\n\r\nhello", "200 hello", 1),
        ("103 Early\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nhi", "200 hi", 1),
        ("304 Same\r\nContent-Length: 5\r\n\r\n", "304 ", 1),
        (&format!("{CHUNKED}2;x=y\r\nhe\r\nA\r\n0123456789\r\n0\r\n\r\n"), "200 he0123456789", 1),
        (&format!("{CHUNKED}2\r\nhe\r\n0\r\nX-Sum: 1\r\n\r\n"), "200 he", 1),
        ("200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n0\r\n\r\n", "200 he", 1),
        ("200 OK\r\n\r\nto the end|", "200 to the end", 2),
        ("200 OK\r\nConnection: Close\r\nContent-Length: 2\r\n\r\nhi", "200 hi", 2),
        ("200 OK\r\nContent-Length: 5\r\n\r\nhel|", "cut", 2),
        (&format!("{CHUNKED}2\r\nhello\r\n0\r\n\r\n"), "cut", 2),
        (&format!("{CHUNKED}2\r\nhe\r\n|"), "cut", 2),
        (&format!("{CHUNKED}\r\n\r\n"), "cut", 2),
        ("200 OK\r\nContent-Length: 2\r\nContent-Length: 3\r\n\r\nhi", "502", 2),
        ("200 OK\r\nContent-Length: +2\r\n\r\nhi", "502", 2),
        ("101 Switching\r\n\r\n", "502", 2),
        ("OK\r\n\r\n", "502", 2),
    ] {
        for bytes_at_once in [1, 999] {
            let (rig, opened) = backend_with(format!("HTTP/1.1 {reply}"), bytes_at_once).await;
            for _ in 0..2 {
                let read = async {
                    let answer = rig.request(&rig.token, "/").send().await?;
                    Ok::<_, reqwest::Error>(format!("{} {}", answer.status().as_u16(), answer.text().await?))
                };
                let seen = read.await.unwrap_or("cut".into());
                assert!(seen == expected || (expected == "502" && seen.starts_with("502")), "{reply:?}: {seen}");
            }
            assert_eq!(opened.load(Ordering::SeqCst), connections, "{reply:?}");
        }
    }
}

#[tokio::test]
async fn what_a_backend_sends_after_its_reply_reaches_no_other_caller() {
    let reply = |body: &str| format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    let large = "x".repeat(3_000_000);
    for (sent, expected, connections) in [(reply("own") + &reply("other"), "own", 2), (reply(&large), &*large, 1)] {
        let (rig, opened) = backend_with(sent, usize::MAX).await;
        for _ in 0..2 {
            assert!(rig.request(&rig.token, "/").send().await.unwrap().text().await.unwrap() == expected);
        }
        assert_eq!(opened.load(Ordering::SeqCst), connections);
    }
    let (rig, _) = backend_with("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\n".into(), 999).await;
    let head = rig.raw("HEAD /", &rig.bearer()).await;
    assert!(head.contains("content-length: 5\r\n") && head.ends_with("\r\n\r\n"), "{head}");
}
