//! Opens a page in headless Chromium, and asks it something.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::Value;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                     --disable-background-networking --disable-component-update \
                     --allow-file-access-from-files --dump-dom";
/// For the script: the page's elements and texts, and a way to fill in a field as a user does.
const HELPERS: &str = "
    const all = (selector) => [...page.querySelectorAll(selector)];
    const texts = (selector) => all(selector).map((one) => one.textContent.trim());
    const choose = (name, value) => {
        const field = page.querySelector(`[name=${name}]`);
        field.value = value;
        field.dispatchEvent(new view.Event('input', {bubbles: true}));
        return texts('li .id');
    };";

/// What the script returns, given `page` and its window `view`, of this width and colour scheme. The
/// page is in a frame, as a window cannot be as narrow as a phone.
pub fn ask(html: &str, (width, scheme): (u32, &str), script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let frame = format!(
        "<!doctype html><meta charset=utf-8><script>function ask(view, page) {{ {HELPERS} {script} }}
         function tell(view) {{
             let result;
             try {{ result = {{ value: ask(view, view.document) }}; }}
             catch (error) {{ result = {{ error: error.stack }}; }}
             document.title = encodeURIComponent(JSON.stringify(result));
         }}</script>
         <iframe src=page.html onload='tell(this.contentWindow)'
                 style='width:{width}px;height:800px;color-scheme:{scheme}'></iframe>"
    );
    fs::write(folder.path().join("page.html"), html).unwrap();
    fs::write(folder.path().join("frame.html"), frame).unwrap();
    let is_root = fs::metadata(folder.path()).unwrap().uid() == 0;
    let output = assert_cmd::Command::new("chromium")
        .args(FLAGS.split(' ').chain(is_root.then_some("--no-sandbox")))
        .arg(format!("--user-data-dir={}/profile", folder.path().display()))
        .arg(format!("file://{}/frame.html", folder.path().display()))
        .timeout(Duration::from_secs(300))
        .output()
        .expect("chromium is on the PATH; scripts/test installs it");
    let [dom, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let title = dom.split_once("<title>").and_then(|(_, rest)| rest.split_once("</title>"));
    let title = percent_decode_str(title.unwrap_or_else(|| panic!("no answer: {log}")).0);
    let mut result: Value = serde_json::from_str(&title.decode_utf8_lossy()).unwrap();
    assert!(result["error"].is_null(), "{}", result["error"]);
    result["value"].take()
}
