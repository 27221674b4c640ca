//! Timed calls to a server.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder};
use tokio::runtime::Runtime;

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    url: String,
    key: String,
    cookie: String,
}

impl Client {
    /// It has both an API key and a login to the dashboard.
    pub(crate) async fn log_in(url: &str, key: &str) -> Self {
        // An upload that waits for its turn is not read meanwhile, which by default ends it after 30 s.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tcp_user_timeout(None)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .unwrap();
        let reply = http.post(format!("{url}/login")).body(format!("key={}", key.trim())).send().await.unwrap();
        let cookie = reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().to_owned();
        Self { http, url: url.into(), key: key.trim().into(), cookie }
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key).header("cookie", &self.cookie)
    }

    pub(crate) async fn get(&self, path: &str) -> (Duration, String) {
        timed(self.request(Method::GET, path)).await
    }

    pub(crate) async fn put(&self, path: &str, body: String) -> Duration {
        timed(self.request(Method::PUT, path).body(body)).await.0
    }

    pub(crate) async fn post(&self, path: &str, media_type: &str, body: Vec<u8>) -> (Duration, String) {
        timed(self.request(Method::POST, path).header("content-type", media_type).body(body)).await
    }
}

async fn timed(request: RequestBuilder) -> (Duration, String) {
    let began = Instant::now();
    let text = request.send().await.unwrap().error_for_status().unwrap().text().await.unwrap();
    (began.elapsed(), text)
}

/// The median and the worst, in milliseconds.
pub(crate) fn summary(mut times: Vec<Duration>) -> String {
    times.sort();
    format!(
        "median {} ms, worst {} ms of {}",
        times[times.len() / 2].as_millis(),
        times[times.len() - 1].as_millis(),
        times.len()
    )
}
