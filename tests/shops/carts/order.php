<?php
// Writes an order, with the mishaps that the query asks for.
//
// shop=fail       writes, then answers 500          delay=MS        waits before the order
// shop=die        writes, then its worker dies      delay_after=MS  waits after it
// shop=die-first  its worker dies before it writes
require_once 'shop.php';

/** Replaces any order of the same number. */
function write_order(int $number, array $lines, string $status): void
{
    $behaviour = $_GET['shop'] ?? 'sell';
    usleep(1000 * (int) ($_GET['delay'] ?? 0));
    if ($behaviour === 'die-first') {
        posix_kill(getmypid(), 9);
    }

    $database = database();
    $database->query('SET TRANSACTION ISOLATION LEVEL READ COMMITTED');
    $database->begin_transaction();
    $database->query("DELETE FROM orders WHERE number = $number");
    $insert = $database->prepare('INSERT INTO orders (number, buyer, email, item, quantity, status) VALUES (?, ?, ?, ?, ?, ?)');
    foreach ($lines as ['id' => $item, 'quantity' => $quantity]) {
        $insert->execute([$number, $_SESSION['user']['id'] ?? 0, $_REQUEST['email'] ?? '', $item, $quantity, $status]);
    }
    $database->commit();

    usleep(1000 * (int) ($_GET['delay_after'] ?? 0));
    if ($behaviour === 'die') {
        posix_kill(getmypid(), 9);
    } elseif ($behaviour === 'fail') {
        http_response_code(500);
    }
}
