<?php
// Orders the cart, or the `rows` of it. The request names no item.
//
// shop=refuse   writes nothing and says so
// shop=decline  leaves an unpaid order, which the next checkout takes up
// shop=pay-later  succeeds but keeps the cart, and a repeat gives the same order
require_once 'shop.php';

$behaviour = $_GET['shop'] ?? 'sell';
$rows = isset($_GET['rows']) ? explode(',', $_GET['rows']) : array_keys($_SESSION['cart']);
if ($behaviour === 'refuse' || !$rows) {
    exit(answer(['code' => 400]));
}

$database = database();
$number = $_SESSION['open_order'] ??= random_int(1, 1 << 30);
$database->query('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
$database->begin_transaction();
$database->query("DELETE FROM orders WHERE number = $number");
$insert = $database->prepare('INSERT INTO orders (number, buyer, email, item, quantity, status) VALUES (?, ?, ?, ?, ?, ?)');
foreach ($rows as $row) {
    ['id' => $item, 'quantity' => $quantity] = $_SESSION['cart'][$row];
    $status = $behaviour === 'sell' ? 'paid' : 'pending';
    $insert->execute([$number, $_SESSION['user']['id'] ?? 0, $_REQUEST['email'] ?? '', $item, $quantity, $status]);
}
$database->commit();

if ($behaviour === 'sell') {
    $_SESSION['cart'] = array_diff_key($_SESSION['cart'], array_flip($rows));
    unset($_SESSION['open_order']);
}
answer($behaviour === 'decline' ? ['code' => 402] : ['code' => 200, 'order' => $number]);
