//! Presets: config files carried in the binary, laid under the user's own.

use super::node::{self, Field, Kind, Node, Origin};
use super::problem::Problems;
use super::value;

/// Each name and its TOML.
pub const PRESETS: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/presets.rs"));

/// Tables whose keys belong together, so that the user's replaces the preset's whole.
const WHOLE: [&str; 11] =
    ["sold", "refused", "failed", "order_id", "valid", "item", "quantity", "row", "id", "params", "unless"];

pub(super) fn apply(root: &mut Node, problems: &Problems) {
    let Some(choice) = root.get("preset") else { return };
    match value::one_of(PRESETS)(choice) {
        Err(why) => problems.error(&choice.origin, "bad value for `preset`", Some(&why)),
        Ok(text) => {
            let origin = Origin::Override("the preset".into());
            if let Some(preset) = node::parse(text, &|_| origin.clone(), problems) {
                fill_in(root, preset);
            }
        }
    }
}

fn fill_in(own: &mut Node, preset: Node) {
    let (Kind::Table(own), Kind::Table(preset)) = (&mut own.kind, preset.kind) else { return };
    for field in preset {
        // A preset's body must not clash with the user's file.
        let is_replaced = field.key == "body" && own.iter().any(|own| own.key == "body_file");
        match own.iter_mut().find(|own| own.key == field.key) {
            Some(Field { value, key, .. }) if key == "route" => add_routes(value, field.value),
            Some(Field { value, key, .. }) if !WHOLE.contains(&key.as_str()) => fill_in(value, field.value),
            None if !is_replaced => own.push(field),
            _ => {}
        }
    }
}

/// A route with the `name` of one of the preset's changes that one.
fn add_routes(own: &mut Node, preset: Node) {
    let name = |route: &Node| route.get("name").and_then(|name| value::text(name).ok());
    let mut routes = own.elements().to_vec();
    for route in preset.elements() {
        match routes.iter_mut().find(|own| name(own).is_some() && name(own) == name(route)) {
            Some(own) => fill_in(own, route.clone()),
            None => routes.push(route.clone()),
        }
    }
    own.kind = Kind::List(routes);
}
