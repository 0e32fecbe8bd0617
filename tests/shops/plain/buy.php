<?php
// Writes an order for whoever asks. It never checks stock, so only the gate protects it.
//
// shop=refuse  writes nothing and says so       stall=NAME        waits before the order
// shop=fail    writes, then answers 500         stall_after=NAME  waits after the order
// shop=mumble  writes, then answers plain text
// shop=die     writes, then its worker dies

ignore_user_abort(true);
$behaviour = $_GET['shop'] ?? 'sell';
$input = (array) json_decode(file_get_contents('php://input'), true) + $_REQUEST;
$lines = $input['cart'] ?? (isset($input['id']) ? [$input] : []);
if ($behaviour === 'refuse' || !$lines) {
    answer(['code' => 400]);
    exit;
}

$database = database();
$insert = $database->prepare('INSERT INTO orders (buyer, item, quantity) VALUES (?, ?, ?)');
foreach ($lines as $line) {
    $buyer = $_COOKIE['uid'] ?? '';
    $quantity = (int) ($line['num'] ?? 1);
    $insert->bind_param('ssi', $buyer, $line['id'], $quantity);
    $insert->execute();
}
stall_if_asked('stall_after');

setcookie('last_order', (string) $database->insert_id);
if ($behaviour === 'die') {
    posix_kill(getmypid(), 9);
} elseif ($behaviour === 'mumble') {
    echo 'Thank you';
} else {
    http_response_code($behaviour === 'fail' ? 500 : 200);
    answer(['code' => 200, 'order' => $database->insert_id]);
}
