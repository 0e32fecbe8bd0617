//! The published draw, and `stockgate draw verify`.

use serde_json::Value;
use sha2::{Digest, Sha256};

use super::steps::*;
use crate::harness::*;

#[test]
fn anyone_can_check_the_draw_and_tampering_shows() {
    let shop = Shop::start();
    let config = queued_sale(&shop, 1).with(UPCOMING);
    let gate = Gate::start(&config);
    let entrants: Vec<_> = (0..8).map(|buyer| join(&gate, buyer)).collect();
    let before = gate.send(get(DRAW)).json();
    let promise = text(&before["commitment"]);
    let verify = |draw: &Value| {
        let file = gate.write("draw.json", draw.to_string());
        run(Gate::binary().args(["draw", "verify", "--commitment", &promise, "--entrant", &entrants[0]]).arg(file))
    };
    assert!(before["seed"].is_null() && before["order"].is_null());
    assert_eq!(place(&gate, &entrants[0])["commitment"], promise);
    assert!(verify(&before).failed().stderr.contains("not been made"));

    open(&gate, &config);
    let (order, draw) = (drawn_order(&gate), gate.send(get(DRAW)).json());
    let rank = order.iter().position(|entrant| *entrant == entrants[0]).unwrap();
    assert!(verify(&draw).succeeded().stdout.contains(&format!("drew place {}.", rank + 1)));
    // The rule as the manual gives it.
    assert!(order.is_sorted_by_key(|name| Sha256::digest(hex::decode(text(&draw["seed"]) + name).unwrap()).to_vec()));
    wait_for_turn(&gate, &order[0]);
    assert_eq!(place(&gate, &order[5])["position"], 5);

    gate.configure(&config);
    gate.cli(&["reload"]).succeeded();
    gate.expect_log("its draw is already made");

    let complaint = |tamper: &dyn Fn(&mut Value)| {
        let mut draw = draw.clone();
        tamper(&mut draw);
        verify(&draw).failed().stderr
    };
    assert!(complaint(&|draw| draw["order"].as_array_mut().unwrap().swap(2, 3)).contains("from place 3"));
    assert!(complaint(&|draw| draw["order"][1] = order[0].clone().into()).contains("twice"));
    assert!(complaint(&|draw| drop(draw["order"].as_array_mut().unwrap().remove(rank))).contains("not in the draw"));
    let another_seed = |draw: &mut Value| {
        draw["seed"] = hex::encode([7; 32]).into();
        draw["commitment"] = hex::encode(Sha256::digest([7; 32])).into();
    };
    assert!(complaint(&another_seed).contains("promised"));
}
