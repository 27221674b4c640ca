//! Headless Chromium, driven over WebDriver. It can resolve no name, so it reaches loopback alone.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::node::call;
use crate::office::{Office, wait_until};
use crate::sandbox_process::Running;

pub(crate) const TAB: &str = "\u{e004}";
pub(crate) const ENTER: &str = "\u{e007}";

pub(crate) struct Browser {
    session: String,
    _driver: Running,
}

impl Browser {
    pub(crate) fn start(office: &Office) -> Self {
        let mut driver = office.program("chromedriver");
        driver.arg("--port=0").env("HOME", office.path("")).stderr(std::process::Stdio::null());
        let mut driver = Running(driver.spawn().expect("chromedriver is installed; scripts/test sees to that"));
        let mut lines = BufReader::new(driver.0.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', ""))).unwrap();

        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--disable-component-update",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ];
        // Chromium has no sandbox for root.
        arguments.extend((office.path("").metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let wanted = json!({ "goog:chromeOptions": { "args": arguments }, "goog:loggingPrefs": { "browser": "ALL" } });
        let mut browser = Self { session: format!("http://127.0.0.1:{port}/session"), _driver: driver };
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280, 900);
        browser
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        call("POST", &format!("{}{path}", self.session), &[], body.to_string()).unwrap().is(200)["value"].take()
    }

    pub(crate) fn resize(&self, width: u32, height: u32) {
        let params = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600 });
        self.post("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": params }));
    }

    /// Returns the handle of the tab that was in front before.
    pub(crate) fn switch_to(&self, tab: Option<&Value>) -> Value {
        let before = call("GET", &format!("{}/window", self.session), &[], "").unwrap().is(200)["value"].take();
        let new = || self.post("/window/new", json!({ "type": "window" }))["handle"].take();
        self.post("/window", json!({ "handle": tab.cloned().unwrap_or_else(new) }));
        before
    }

    pub(crate) fn back(&self) {
        self.post("/back", json!({}));
    }

    pub(crate) fn save_downloads_in(&self, folder: &std::path::Path) {
        let params = json!({ "behavior": "allow", "downloadPath": folder });
        self.post("/goog/cdp/execute", json!({ "cmd": "Browser.setDownloadBehavior", "params": params }));
    }

    pub(crate) fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    pub(crate) fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|kind| json!({ "type": kind, "value": key }));
        let actions: Vec<Value> = keys.chars().flat_map(stroke).collect();
        self.post("/actions", json!({ "actions": [{ "type": "key", "id": "keyboard", "actions": actions }] }));
    }

    /// Types into a field, or chooses the file with this path.
    pub(crate) fn fill(&self, selector: &str, text: &str) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.post(&format!("/element/{element}/value"), json!({ "text": text }));
    }

    /// Presses Tab until the element has the focus, and then Enter.
    pub(crate) fn choose(&self, selector: &str) {
        let has_focus = format!("document.activeElement.matches({})", json!(selector));
        let reached = (0..60).any(|_| {
            self.press(TAB);
            self.eval(&has_focus) == true
        });
        assert!(reached, "the keyboard does not reach {selector}");
        self.press(ENTER);
    }

    pub(crate) fn wait_for(&self, words: &str) {
        let is_shown = format!("document.body?.innerText.includes({})", json!(words));
        wait_until(&format!("the page says {words:?}"), || self.eval(&is_shown) == true);
    }

    /// What the console has reported since this was last asked, such as a breach of the content security policy.
    pub(crate) fn errors(&self) -> Vec<Value> {
        let entries = self.post("/se/log", json!({ "type": "browser" }));
        entries.as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE").cloned().collect()
    }

    /// Leaves a picture in `target/tmp`, for people to look at, and returns its path.
    pub(crate) fn photograph(&self, name: &str) -> String {
        let picture = call("GET", &format!("{}/screenshot", self.session), &[], "").unwrap().is(200);
        let png = BASE64_STANDARD.decode(picture["value"].as_str().unwrap()).unwrap();
        let file = format!("{}/{name}.png", env!("CARGO_TARGET_TMPDIR"));
        std::fs::write(&file, png).map(|()| file).unwrap()
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        call("DELETE", &self.session, &[], "");
    }
}
