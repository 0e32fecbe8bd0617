<?php
// Orders one item at once, past the cart. With shop=refuse it writes nothing and says so.
require 'order.php';

if (($_GET['shop'] ?? '') === 'refuse') {
    exit(answer(['code' => 400]));
}
$number = random_int(1, 1 << 30);
write_order($number, [['id' => (int) $_REQUEST['id'], 'quantity' => (int) ($_REQUEST['num'] ?? 1)]], 'paid');
answer(['code' => 200, 'order' => $number]);
