//! `stockgate archive`.

use std::fs;

use super::*;

#[test]
fn a_retired_and_settled_sale_moves_to_a_file_and_others_stay() {
    let shop = Shop::start();
    let mut gate = Gate::start(Config::sale(&shop, 2).with(SECOND_SALE));
    gate.send(buy("ann")).assert_sold();
    gate.send(buy_item("bob", "2001")).assert_sold();
    gate.send(buy_item("cat", "2001&shop=fail"));
    let doubt = gate.doubt_of("cat");

    assert_says(&gate.refuses("archive cases"), "still in the config");
    gate.configure(Config::sale(&shop, 2).with("retired_sales = ['cases']"));
    gate.operate("reload");
    assert_says(&gate.refuses("archive cases"), "held or in doubt");
    gate.operate(&format!("resolve {doubt} --as sold"));
    assert_says(&gate.operate("winners --sale cases"), "cases,2001,cat");
    assert_says(&gate.operate("archive cases"), "Moved 3 record(s)");
    gate.kill();
    gate.resume();

    let file = fs::read_dir(gate.path("state/archive")).unwrap().next().unwrap().unwrap().path();
    let (archived, kept) = (fs::read_to_string(file).unwrap(), gate.operate("winners"));
    for (buyer, is_archived) in [("ann", false), ("bob", true), ("cat", true)] {
        assert_eq!((archived.contains(buyer), kept.contains(buyer)), (is_archived, !is_archived), "{buyer}");
    }
    assert_says(&gate.refuses("archive cases"), "nothing of a sale named");
    gate.expect_counts("1001", Counts::available(1).sold(1));
}
