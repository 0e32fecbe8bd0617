<?php
// The payment provider posts order_id and sign, an HMAC of the id, and repeats until it reads "success".

require __DIR__ . '/shop.php';

$order_id = (int) ($_POST['order_id'] ?? 0);
$sign = $_POST['sign'] ?? '';
$expected = hash_hmac('sha256', (string) $order_id, getenv('SHOP_PAYMENT_KEY') ?: 'example-key');

header('Content-Type: text/plain');
if (!is_string($sign) || !hash_equals($expected, $sign)) {
    http_response_code(400);
    exit('fail');
}

query("UPDATE orders SET status = 'paid' WHERE id = ? AND status = 'unpaid'", [$order_id]);
echo 'success';
