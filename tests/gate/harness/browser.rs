//! A real headless Chromium, driven through chromedriver. Elements are named by CSS selectors.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::process::{Folder, Process, is_root, program};
use super::wait::poll;
use super::{Port, Server, post};

/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";
const FLAGS: [&str; 9] = [
    "--headless",
    "--window-size=1280,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    // The rest keep Chromium from calling home.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
];

pub struct Browser {
    session: String,
    /// Chromium is in the driver's process group, and ends with it.
    _driver: Process,
    port: Port,
    _folder: Folder,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let (folder, port) = (Folder::new(), Port::claim());
        let mut command = program("chromedriver");
        command.arg(format!("--port={}", port.number())).env("TMPDIR", folder.path());
        let mut driver = Process::spawn(&mut command, folder.join("chromedriver.log"));
        driver.wait_until_listening(&port.endpoint());

        let mut flags = FLAGS.map(String::from).to_vec();
        flags.push(format!("--user-data-dir={}", folder.join("profile").display()));
        // Chromium's sandbox refuses to run as root.
        flags.extend(is_root().then(|| "--no-sandbox".into()));
        let binary = program("chromium|chromium-browser").get_program().to_string_lossy().into_owned();
        let wanted = json!({
            "goog:chromeOptions": {"binary": binary, "args": flags},
            "goog:loggingPrefs": {"browser": "SEVERE"},
        });
        let session = call(&port, "/session", json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let session = session["sessionId"].as_str().unwrap().into();
        let browser = Self { session, _driver: driver, port, _folder: folder };
        browser.visit(url);
        browser
    }

    #[track_caller]
    pub fn visit(&self, url: &str) {
        self.command("/url", json!({"url": url})).unwrap();
    }

    /// With an empty cache, which could still hold a sale's state from a second ago.
    pub fn reload(&self) {
        self.command("/goog/cdp/execute", json!({"cmd": "Network.clearBrowserCache", "params": {}})).unwrap();
        self.command("/refresh", json!({})).unwrap();
    }

    /// In a colour scheme, `light` or `dark`.
    pub fn emulate_phone(&self, scheme: &str) {
        let screen = json!({"width": 390, "height": 640, "deviceScaleFactor": 1, "mobile": false});
        let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        for (name, params) in [("Emulation.setDeviceMetricsOverride", screen), ("Emulation.setEmulatedMedia", media)] {
            self.command("/goog/cdp/execute", json!({"cmd": name, "params": params})).unwrap();
        }
    }

    /// Saves a picture in the folder that `TEST_SCREENSHOTS` names, if it is set.
    pub fn screenshot(&self, name: &str) {
        let Ok(folder) = std::env::var("TEST_SCREENSHOTS") else { return };
        let taken = self.command("/goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": {}})).unwrap();
        let png = BASE64_STANDARD.decode(taken["data"].as_str().unwrap()).unwrap();
        std::fs::write(format!("{folder}/{name}.png"), png).unwrap();
    }

    /// Runs the body of a function in the page, and returns what it returns.
    #[track_caller]
    pub fn evaluate(&self, script: &str) -> Value {
        self.command("/execute/sync", json!({"script": script, "args": []})).unwrap()
    }

    /// Clicks the button or link with this label inside `scope`, once a visitor could.
    #[track_caller]
    pub fn click(&self, scope: &str, label: &str) {
        let script = "return [...document.querySelectorAll(`:is(${arguments[0]}) :is(button, a)`)]
            .find((element) => element.innerText.trim() === arguments[1])";
        self.act(script, json!([scope, label]), "click", json!({}));
    }

    /// Replaces what a field holds, by typing.
    #[track_caller]
    pub fn fill(&self, selector: &str, text: &str) {
        let script = "return document.querySelector(arguments[0])";
        self.act(script, json!([selector]), "clear", json!({}));
        self.act(script, json!([selector]), "value", json!({"text": text}));
    }

    /// The text of each match that a visitor can see.
    #[track_caller]
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return [...document.querySelectorAll(arguments[0])]
            .filter((element) => element.checkVisibility()).map((element) => element.innerText)";
        let texts = self.command("/execute/sync", json!({"script": script, "args": [selector]})).unwrap();
        serde_json::from_value(texts).unwrap()
    }

    /// Waits until the visible matches read exactly so.
    #[track_caller]
    pub fn expect(&self, selector: &str, expected: &[&str]) {
        if poll(|| (self.texts(selector) == expected).then_some(())).is_none() {
            assert_eq!(self.texts(selector), expected, "{selector} in {:#?}", self.texts("body"));
        }
    }

    /// Waits until some visible match contains this.
    #[track_caller]
    pub fn expect_containing(&self, selector: &str, part: &str) {
        let found = poll(|| self.texts(selector).into_iter().find(|text| text.contains(part)));
        assert!(found.is_some(), "no {part:?} in {selector} in {:#?}", self.texts("body"));
    }

    /// Uncaught exceptions, breaches of the page's security policy and failed requests, since the last call.
    pub fn errors(&self) -> Vec<String> {
        let entries = self.command("/se/log", json!({"type": "browser"})).unwrap();
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().into()).collect()
    }

    /// Tries until the element that the script finds is there, and nothing covers it.
    #[track_caller]
    fn act(&self, finder: &str, arguments: Value, action: &str, body: Value) {
        let attempt = || {
            let found = self.command("/execute/sync", json!({"script": finder, "args": arguments}))?;
            let element = found[ELEMENT].as_str().ok_or("there is no such element")?;
            self.command(&format!("/element/{element}/{action}"), body.clone())
        };
        let mut failure = String::new();
        let done = poll(|| attempt().map_err(|why| failure = why).ok());
        assert!(done.is_some(), "cannot {action} {arguments}: {failure}");
    }

    fn command(&self, path: &str, body: Value) -> Result<Value, String> {
        call(&self.port, &format!("/session/{}{path}", self.session), body)
    }
}

fn call(driver: &Port, path: &str, body: Value) -> Result<Value, String> {
    let reply = driver.endpoint().send(post(path).header("Host", driver).json(body));
    let value = reply.json()["value"].take();
    if reply.status == 200 { Ok(value) } else { Err(value["message"].to_string()) }
}
