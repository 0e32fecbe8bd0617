<?php
// buy.php?id=1001&num=1 places an order.

require __DIR__ . '/shop.php';

$uid = current_uid();
$id = (int) ($_REQUEST['id'] ?? 0);
$num = (int) ($_REQUEST['num'] ?? 1);

if ($uid === 0) {
    answer(400, 'Please log in first.');
}
if ($num < 1) {
    answer(400, 'Please choose a quantity.');
}

// The classic mistake, kept on purpose: others can buy between this check and the update.
$stock = query('SELECT stock FROM products WHERE id = ?', [$id])->fetchColumn();
if ($stock === false) {
    answer(400, 'There is no such product.');
}
if ($stock < $num) {
    answer(400, 'Sold out.');
}

// Stands for the prices, coupons and addresses that a real shop works out here.
usleep(5000);

query('UPDATE products SET stock = stock - ? WHERE id = ?', [$num, $id]);
query('INSERT INTO orders (uid, product_id, num) VALUES (?, ?, ?)', [$uid, $id, $num]);
$order_id = (int) query('SELECT LAST_INSERT_ID()')->fetchColumn();

answer(200, "It's yours! Order $order_id.", ['order_id' => $order_id]);
