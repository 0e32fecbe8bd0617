//! Lists `config/presets` for the binary to carry, so that adding a shop takes no Rust.

use std::path::Path;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=config/presets");
    let mut presets = Vec::new();
    for entry in std::fs::read_dir("config/presets")? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".toml")) {
            let text = format!("include_str!(concat!(env!(\"CARGO_MANIFEST_DIR\"), \"/config/presets/{name}.toml\"))");
            presets.push(format!("({name:?}, {text})"));
        }
    }
    presets.sort();
    let out = std::env::var_os("OUT_DIR").unwrap_or_default();
    std::fs::write(Path::new(&out).join("presets.rs"), format!("&[{}]", presets.join(", ")))
}
