<?php
// Orders the cart, or the `rows` of it. The request names no item.
//
// shop=refuse   writes nothing and says so
// shop=decline  leaves an unpaid order, which the next checkout takes up
// shop=pay-later  succeeds but keeps the cart, and a repeat gives the same order
require_once 'order.php';

$behaviour = $_GET['shop'] ?? 'sell';
$rows = isset($_GET['rows']) ? explode(',', $_GET['rows']) : array_keys($_SESSION['cart']);
if ($behaviour === 'refuse' || !$rows) {
    exit(answer(['code' => 400]));
}

$number = $_SESSION['open_order'] ??= random_int(1, 1 << 30);
$is_paid = !in_array($behaviour, ['decline', 'pay-later']);
write_order($number, array_map(fn ($row) => $_SESSION['cart'][$row], $rows), $is_paid ? 'paid' : 'pending');

if ($is_paid) {
    $_SESSION['cart'] = array_diff_key($_SESSION['cart'], array_flip($rows));
    unset($_SESSION['open_order']);
}
answer($behaviour === 'decline' ? ['code' => 402] : ['code' => 200, 'order' => $number]);
